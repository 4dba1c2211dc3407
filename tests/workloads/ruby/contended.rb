# frozen_string_literal: true

# Clients want the global lock often, while one thread computes and others wait for other things.
def compute
  100_000.times { |number| number * number }
end

def serve
  loop { sleep 0.001 }
end

def nap
  sleep 1000
end

def take_job
  Thread::Queue.new.pop
end

%i[serve serve serve nap take_job].each { |name| Thread.new { send(name) } }
sleep 0.05
puts 'ready'
$stdout.flush
loop { compute }
