# Parks threads under unusual frames. Prints the lines of each one's stack, as Ruby gives them.
require "json"

module Audit
  def check(&block)
    "text" =~ /t/
    block.call
  end

  def self.open
    yield
  end
end

module Logging
  def save
    super || nil
  end
end

class Ledger
  include Audit
  prepend Logging
  600.times { |i| instance_variable_set("@name#{i}", "Wrong") }

  def save
    [1].each { [2].each { check { 合計 } } }
  end

  def 合計
    Ledger.close
  end

  def self.close
    Audit.open { sleep }
  end

  def original
    raise "problem"
  rescue RuntimeError
    Queue.new.pop
  end
  alias renamed original
end

Late = Class.new do
  @name = "Wrong".freeze
  def wait
    Class.new { def unnamed = sleep }.new.unnamed
  end
end

# Its line is beyond the first blocks of the index.
eval("def long\n#{"x = [1]\n" * 700}sleep\nx\nend", binding, __FILE__, 1000)
eval("def bytes\xe9\xff = sleep".force_encoding("ISO-8859-1"), binding, "odd\xfe.rb".b, 1)

def recurse(depth)
  depth.zero? ? sleep : recurse(depth - 1)
end

class Ledger
  40.times { |i| class_eval("def link#{i} = link#{i + 1}") }
  def link40 = sleep
  def evaluate = eval("[1].each { sleep }")
end

def in_fiber
  sleep
end

threads = {
  "names" => -> { Ledger.new.save },
  "alias" => -> { Ledger.new.renamed },
  "late" => -> { Late.new.wait },
  "long" => -> { long },
  "bytes" => -> { send("bytes\xe9\xff".dup.force_encoding("ISO-8859-1")) },
  "links" => -> { Ledger.new.link0 },
  "eval" => -> { Ledger.new.evaluate },
  "deep" => -> { recurse(2000) },
  "fiber" => -> { Fiber.new { in_fiber }.resume },
  "sort" => -> { [2, 1].sort_by { sleep } }
}.to_h { |name, body| [name, Thread.new { Thread.current.name = name; body.call }] }

Thread.pass until threads.values.all?(&:stop?)
lines = threads.transform_values do |thread|
  thread.backtrace_locations.select { |place| place.path == __FILE__ }.map(&:lineno).reverse
end
puts JSON.generate(lines)
$stdout.flush
sleep
