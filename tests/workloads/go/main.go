// chain SECONDS MODE: main > a > b > spin, into which step is inlined. The mode "garbage" keeps the
// collector and the scheduler busy instead.
package main

import (
	"os"
	"strconv"
	"time"
)

var sink int

func step(state int) int {
	return state*state/7 + 1 // hot line
}

//go:noinline
func spin() {
	state := sink
	for i := 0; i < 200000; i++ {
		state = step(state)
	}
	sink = state
}

//go:noinline
func garbage() {
	done := make(chan map[string][]int)
	for i := 0; i < 8; i++ {
		go func() {
			table := map[string][]int{}
			for j := 0; j < 2000; j++ {
				table[strconv.Itoa(j)] = make([]int, time.Now().Nanosecond()%50)
			}
			done <- table
		}()
	}
	for i := 0; i < 8; i++ {
		sink += len(<-done)
	}
}

var work = map[string]func(){"spin": spin, "garbage": garbage}

//go:noinline
func b(do func()) {
	do()
}

//go:noinline
func a(do func()) {
	b(do)
}

func main() {
	length, _ := time.ParseDuration(os.Args[1] + "s")
	for start := time.Now(); time.Since(start) < length; {
		a(work[os.Args[2]])
	}
}
