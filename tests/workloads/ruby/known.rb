# Runs for ARGV[0] seconds. Each line that calls something lists its callees after "=>", so a test
# can tell whether a stack is possible. Two branches reuse the same frames for different methods.
module Pricing
  def tax(count)
    i = sum = 0
    while i < count
      sum = (sum * 31 + i * 17 + (i & 7) * 3 + 1) & 0xffff
      i += 1
    end
    sum
  end
end

class Cart
  include Pricing

  def self.build(count)
    new(count) # => Class#new, Cart#initialize
  end

  def initialize(count)
    @count = tax(count) & 0 | count # => Pricing#tax
  end

  def total
    [1, 2, 3].each do # => Array#each
      tax(@count) # => Pricing#tax
    end
  end

  define_method(:discount) do
    tax(@count) # => Pricing#tax
  end
end

module Shop
  class Till
    def one(count)
      count + 1
    end

    def two(count)
      count + 2
    end

    def small(count)
      one(count) # => Shop::Till#one
    end

    def large(count)
      two(count) # => Shop::Till#two
    end

    def ring(count)
      i = 0
      while i < count
        i = small(i) # => Shop::Till#small
        i = large(i) # => Shop::Till#large
      end
    end

    def audit(count)
      (1..2).map do # => Enumerable#map
        ring(count * 3) # => Shop::Till#ring
      end
    end
  end
end

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC) # => Process.clock_gettime
end

def serve(seconds)
  till = Shop::Till.new # => Class#new, BasicObject#initialize
  finish = now + seconds # => Object#now
  while now < finish # => Object#now
    cart = Cart.build(300) # => Cart.build
    cart.total # => Cart#total
    cart.discount # => Cart#discount
    till.audit(300) # => Shop::Till#audit
  end
end

seconds = Float(ARGV[0])
serve(seconds) # => Object#serve
