# frozen_string_literal: true

# Usage: handed.rb MODE. A worker is handed jobs through a queue, and then needs the global lock.
# At SIGTERM it prints, for each job, when the worker could have gone on and when it did.
def now = Process.clock_gettime(Process::CLOCK_REALTIME)

def spin(seconds)
  deadline = now + seconds
  nil while now < deadline
end

def take_job(jobs, waits)
  asked = now
  waits << [[asked, jobs.pop].max, now]
end

def take_no_job = Thread::Queue.new.pop
def compute = loop { spin 1 }
def finish_request(seconds) = spin(seconds)

def hand_out(jobs, pause, work)
  sleep pause * rand(0.5..1.5)
  jobs << now
  finish_request work * rand(0.5..1.5)
end

# With a hog, the worker waits behind a third thread. Otherwise it waits for the one that woke it.
pause, work = { 'hog' => [0.15, 0], 'long' => [0.03, 0.03], 'brief' => [0.001, 0.003] }[ARGV[0]]
waits = []
jobs = Thread::Queue.new
Thread.new { loop { take_job jobs, waits } }
Thread.new { take_no_job }
Thread.new { compute } if ARGV[0] == 'hog'
trap('TERM') do
  waits.each { |wait| puts wait.join(' ') }
  exit
end
puts 'ready'
$stdout.flush
loop { hand_out jobs, pause, work }
