// Spins for half a second in a function of a module.
mod geometry {
    #[inline(never)]
    pub fn relax(rounds: u64) -> u64 {
        let mut state = rounds;
        for _ in 0..rounds {
            state = unsafe { std::ptr::read_volatile(&state) }.wrapping_mul(31) + 7;
        }
        state
    }
}

fn main() {
    let start = std::time::Instant::now();
    let mut state = 0;
    while start.elapsed().as_millis() < 500 {
        state ^= geometry::relax(100_000 + state % 2);
    }
}
