# Launches GPU work of known length. Usage: launches.rb LIBRARY CASE...
require "fiddle"

# Fiddle lets go of the global lock for the call.
NICE = Fiddle::Function.new(Fiddle.dlopen(ARGV.shift)["nice"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT)

class Model
  def attend
    NICE.call(1001) # first
    NICE.call(30) # second
  end

  def self.project
    [1, 2].each { NICE.call(50_007) }
  end
end

def start
  NICE.call(-1)
end

# Often enough for YJIT to compile them.
def two_callers
  500.times do
    Model.new.attend
    Model.project
  end
end

def in_thread
  Thread.new { NICE.call(7) }.join
end

def in_fiber
  Fiber.new { NICE.call(11) }.resume
end

# Each is freed before the next is made, which may then have its addresses.
def short_lived
  (10...40).each do |number|
    eval("def made_#{number} = NICE.call(#{number})", TOPLEVEL_BINDING, "made", 1)
    3.times { send("made_#{number}") }
    Object.remove_method("made_#{number}")
    GC.start
  end
end

def deep
  900.times { |n| eval("def link#{n} = #{n < 899 ? "link#{n + 1}" : 'NICE.call(13)'}", TOPLEVEL_BINDING) }
  3.times { link0 }
end

def beside_compaction
  is_over = false
  compactor = Thread.new { GC.compact && Thread.pass until is_over }
  40.times { NICE.call(100) }
  is_over = true
  compactor.join
end

# Long enough for the profiler to find Ruby.
def without_waiting
  20.times { NICE.call(5) && sleep(0.05) }
end

ARGV.each { |name| send(name) }
