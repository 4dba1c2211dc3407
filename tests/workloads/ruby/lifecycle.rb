# ARGV[0] picks what to do. Each way spends its time in spin.
def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def count(limit)
  i = 0
  i += 1 while i < limit
end

def spin(seconds)
  finish = now + seconds
  count(20_000) while now < finish
end

def worker = spin(0.01)

def forks
  spin(0.3)
  20.times { Process.wait(fork { worker; exit! }) }
end

def ping = loop { count(300); Fiber.yield }
def pong = loop { count(300); Fiber.yield }

def switch
  fibers = [Fiber.new { ping }, Fiber.new { pong }]
  finish = now + 0.3
  fibers.each(&:resume) while now < finish
end

def threads
  [Thread.new { switch }, Thread.new { spin(0.3) }].each(&:join)
  # With RUBY_MN_THREADS=1, Ruby 3.3.6 now and then crashes by itself, apparently as it shuts down.
  exit!(0)
end

# Everything about one round's class has the same digit, and is collected before the next round.
5.times { |digit| eval("def call#{digit}(klass) = klass.new.work#{digit}") }

def reloads
  150.times do |round|
    digit = round % 5
    eval("#{"\n" * digit}class Page#{digit}; def work#{digit} = spin(0.003); end", TOPLEVEL_BINDING, "page#{digit}.rb")
    send("call#{digit}", Object.const_get("Page#{digit}"))
    Object.send(:remove_const, "Page#{digit}")
    GC.start
  end
end

# Workers that do the same things get the same addresses and serial numbers for different classes.
def siblings
  spin(0.3)
  GC.disable
  names = %w[Left Also Else More]
  pipe, gate = IO.pipe
  4.times do
    fork do
      name = pipe.read(4)
      Object.const_set(name, Class.new { def work = spin(0.03) }).new.work
      exit!
    end
  end
  gate.write(names.join)
  Process.waitall
end

def nap = sleep(0.02)
def touch = "x" * 20_000_000
def ask = Process.getpriority(Process::PRIO_PROCESS, 0)

def events
  spin(0.3)
  10.times { nap; touch; ask }
end

send(ARGV[0])
