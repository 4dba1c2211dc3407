// Calls a method from many goroutines, which grow their stacks and change threads within it.
package main

import (
	"fmt"
	"sync"
	"time"
)

type Server struct{ served int }

//go:noinline
func descend(depth int) int {
	var padding [200]int
	padding[depth%200] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + padding[(depth+1)%200] + 1
}

// Its frame is larger than a new goroutine's stack, so it starts twice.
//
//go:noinline
func (server *Server) handle(id int, name string) int {
	var padding [4000]int
	padding[id] = descend(50)
	time.Sleep(5 * time.Millisecond)
	return id*1000 + padding[id+server.served] + len(name)
}

func main() {
	var group sync.WaitGroup
	results := make([]int, 20)
	for id := range results {
		group.Add(1)
		go func(id int) {
			defer group.Done()
			results[id] = (&Server{}).handle(id, "abcdefghijklmnopqrstuvwxyz"[:id])
		}(id)
	}
	group.Wait()
	fmt.Println(results[19])
}
