# Prints the nanoseconds that a launch takes, 30 methods deep. Usage: launch_cost.rb LIBRARY
require "fiddle"

NICE = Fiddle::Function.new(Fiddle.dlopen(ARGV[0])["nice"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT)
COUNT = 20_000

30.times { |n| eval("class Layer#{n}; def self.forward = Layer#{n + 1}.forward; end", binding, __FILE__) }

class Layer30
  def self.forward = NICE.call(1)
end

NICE.call(-1) unless ENV["SMOLDER_GPU"]
Layer0.forward
began = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)
COUNT.times { Layer0.forward }
puts((Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond) - began) / COUNT)
