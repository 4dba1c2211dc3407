// Goroutines that wait in known ways, and time their own waits.
//
//	parked service SECONDS      requests that contend for a lock and a channel
//	parked causes SECONDS       one goroutine for each way to wait, and one that spins
//	parked crowd SECONDS COUNT  idle goroutines, of which a tenth are in inMinority
//	parked churn SECONDS        brief waits on stacks that keep moving
//
// It prints "ready", and at the end, the seconds spent in each timed function.
package main

import (
	"fmt"
	"io"
	"math/rand"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

var (
	ledger            sync.Mutex
	jobs              = make(chan int)
	never             = make(chan int)
	locking, queueing int64
	sink              uint64
)

//go:noinline
func updateLedger() {
	ledger.Lock() // lock line
	time.Sleep(10 * time.Millisecond)
	ledger.Unlock()
}

//go:noinline
func enqueue() { jobs <- 1 }

func client(request func(), total *int64) {
	for {
		began := time.Now()
		request()
		atomic.AddInt64(total, int64(time.Since(began)))
		time.Sleep(time.Duration(rand.Intn(60)) * time.Millisecond)
	}
}

func service() {
	go func() {
		for range jobs {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	for i := 0; i < 8; i++ {
		go client(updateLedger, &locking)
		go client(enqueue, &queueing)
	}
}

func onMutex()     { ledger.Lock() }
func onReadLock()  { var lock sync.RWMutex; lock.Lock(); lock.RLock() }
func onWaitGroup() { var group sync.WaitGroup; group.Add(1); group.Wait() }
func onCondition() { var lock sync.Mutex; lock.Lock(); sync.NewCond(&lock).Wait() }
func onReceive()   { <-never }
func onSend()      { jobs <- 1 }
func onNothing()   { select {} }
func onSleep()     { time.Sleep(time.Hour) }

func onSelect() {
	select {
	case <-never:
	case <-make(chan int):
	}
}

func onAccept() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	listener.Accept()
}

func onDownload() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	connection, _ := net.Dial("tcp", listener.Addr().String())
	file, _ := os.Create(os.DevNull)
	io.Copy(file, connection)
	listener.Close()
}

func onPipe() {
	reader, writer, _ := os.Pipe()
	reader.Read(make([]byte, 1))
	writer.Close()
}

//go:noinline
func descend(depth int, then func()) {
	if depth == 0 {
		then()
	} else {
		descend(depth-1, then)
	}
}

func onDeepStack() { descend(1000, func() { <-never }) }

func spin() {
	for {
		sink++
	}
}

func causes() {
	ledger.Lock()
	for _, wait := range []func(){onMutex, onReadLock, onWaitGroup, onCondition, onReceive, onSend,
		onNothing, onSleep, onSelect, onAccept, onDownload, onPipe, onDeepStack, spin} {
		go wait()
	}
	runtime.GC()
}

func inMajority() { <-never }
func inMinority() { time.Sleep(time.Hour) }

func crowd(count int) {
	for i := 0; i < count; i++ {
		if i%10 == 0 {
			go inMinority()
		} else {
			go inMajority()
		}
	}
}

// The left and right functions have frames of one size, so a torn stack could mix them unnoticed.

//go:noinline
func leftInner(ball chan int) { <-ball }

//go:noinline
func rightInner(ball chan int) { <-ball }

//go:noinline
func leftOuter(ball chan int) { descend(40, func() { leftInner(ball) }) }

//go:noinline
func rightOuter(ball chan int) { descend(40, func() { rightInner(ball) }) }

func churn() {
	ball := make(chan int)
	go func() {
		for {
			ball <- 1
		}
	}()
	var play func()
	play = func() {
		for i := 0; i < 200; i++ {
			leftOuter(ball)
			rightOuter(ball)
		}
		go play()
	}
	for i := 0; i < 8; i++ {
		go play()
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	switch os.Args[1] {
	case "service":
		service()
	case "causes":
		causes()
	case "crowd":
		count, _ := strconv.Atoi(os.Args[3])
		crowd(count)
	case "churn":
		churn()
	}

	time.Sleep(20 * time.Millisecond)
	fmt.Println("ready")
	time.Sleep(time.Duration(seconds * float64(time.Second)))
	fmt.Println("updateLedger", time.Duration(atomic.LoadInt64(&locking)).Seconds())
	fmt.Println("enqueue", time.Duration(atomic.LoadInt64(&queueing)).Seconds())
}
