package main

// #cgo CFLAGS: -O2 -fomit-frame-pointer
// __attribute__((noinline)) void spin_in_c(void) { for (int i = 0; i < 2000000; i++) __asm__ volatile(""); }
import "C"

//go:noinline
func callC() {
	C.spin_in_c()
}

func init() {
	work["c"] = callC
}
