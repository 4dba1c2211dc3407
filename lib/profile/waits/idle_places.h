/* Where well-known runtimes and servers wait for work. Only idle.c includes this. */
#pragma once

#include "lib/runtime/terms.h"

/* The fields after `module` are patterns (pattern.h). */
struct idle_place {
    /* A runtime's module, or NULL for native code. */
    const char *module;
    const char *function;
    /* The function that it is calling: "" for none, and "*" for any or none. */
    const char *callee;
    /* Its source file, or for native code its binary, if the name alone is too common. */
    const char *file;
    /* The wait's cause, if the function also calls jobs that may have no frame. */
    const char *cause;
};

#define IN_JAVA RUNTIME_MODULE("java")
#define IN_PYTHON RUNTIME_MODULE("python")
#define IN_RUBY RUNTIME_MODULE("ruby")
#define EPOLL_WAIT "*epoll_wait|*epoll_pwait|*epoll_pwait2"

/* Only the first row that a function matches counts. */
static const struct idle_place idle_places[] = {
    {NULL, "accept|accept4|__libc_accept|pause|__libc_pause|*sigsuspend|*sigwait|*sigwaitinfo",
     "*"},

    /* Go's threads, and then its goroutines. */
    {NULL,
     "runtime.findRunnable|runtime.findrunnable|runtime.stopm|runtime.stoplockedm|runtime.sysmon|"
     "runtime.templateThread",
     "*"},
    {NULL,
     "runtime.bgsweep|runtime.bgscavenge|runtime.forcegchelper|runtime.gcBgMarkWorker|"
     "runtime.runfinq|runtime.runFinalizers|runtime.runCleanups|runtime.ensureSigM*|"
     "runtime.updateMaxProcsGoroutine|runtime.unique_runtime_register*|os/signal.signal_recv|"
     "unique.runtime_registerUniqueMapCleanup*|internal/poll.(*FD).Accept|"
     "net/http.(*connReader).backgroundRead|database/sql.(*DB).connectionOpener|"
     "database/sql.(*DB).connectionCleaner",
     "*"},
    {NULL, "net/http.(*conn).serve", "bufio.(*Reader).Peek|net/http.(*conn).readRequest"},
    {NULL, "net/http.(*persistConn).readLoop|net/http.(*persistConn).writeLoop",
     "bufio.(*Reader).Peek|runtime.selectgo"},

    /* Event loops: libuv, libevent, Redis, nginx and Tokio. */
    {NULL, "uv_run|uv__io_poll|epoll_dispatch|aeMain|aeProcessEvents|aeApiPoll|ngx_*", EPOLL_WAIT},
    {NULL, "tokio::runtime::scheduler::multi_thread::worker::Context::park*", "*"},
    {NULL, "*::PlatformWorkerThread*|*::StartIoThreadMain*|node::TaskQueue<*", "*_wait"},
    {NULL, "bioProcessBackgroundJobs", "*pthread_cond_wait*"},
    {NULL, "IOThreadMain", "*pthread_mutex_lock*", "*/redis-*|*/valkey-*"},

    /* libuv's pool of threads. In a stripped copy, their function has no name. */
    {NULL, "worker", "uv_cond_wait", "*/node|*/libnode.so*"},
    {NULL, "worker|*+0x*", "uv_cond_wait", "*/libuv.so*|*/uvloop/*"},

    /* PostgreSQL. */
    {NULL, "PostgresMain|SocketBackend", "pq_getbyte"},
    {NULL, "PostmasterMain|ServerLoop", "*select|WaitEventSetWait"},
    {NULL,
     "CheckpointerMain|BackgroundWriterMain|WalWriterMain|ApplyLauncherMain|AutoVacLauncherMain|"
     "StartAutoVacLauncher",
     "WaitLatch"},

    /* systemd's and GLib's event loops, and smolder's own processes, which every host has. */
    {NULL, "sd_event_wait|g_main_loop_run|g_main_context_iterat*", "*poll|" EPOLL_WAIT},
    {NULL, "*",
     "*sem_wait*|*pthread_cond_wait*|*pthread_cond_clockwait*|*poll|*recvmsg|*"
     "sigtimedwait|" EPOLL_WAIT,
     "*/smolderd|*/smolder-collector|*/smolder-inspector"},

    {IN_JAVA,
     "*.ThreadPoolExecutor.getTask|java.util.concurrent.ForkJoinPool.awaitWork|"
     "java.lang.ref.ReferenceQueue.remove|java.lang.ref.Reference.waitForReferencePendingList|"
     "java.net.ServerSocket.accept|sun.nio.ch.ServerSocketChannelImpl.accept|"
     "org.apache.catalina.core.StandardServer.await|io.netty.channel.nio.NioEventLoop.select|"
     "io.netty.channel.epoll.Native.epollWait|*.QueuedThreadPool$Runner.idleJobPoll|"
     "org.eclipse.jetty.io.ManagedSelector.nioSelect",
     "*"},
    {IN_JAVA, "java.util.TimerThread.mainLoop", "java.lang.Object.wait"},
    {IN_JAVA,
     "sun.net.httpserver.ServerImpl$Dispatcher.run|org.apache.tomcat.util.net.NioEndpoint$Poller."
     "run",
     "sun.nio.ch.SelectorImpl.select"},

    /* Before 3.11, Python's names have no class. */
    {IN_PYTHON, "*serve_forever", "*select|", "*/socketserver.py|*/asyncio/base_events.py"},
    {IN_PYTHON, "*_run_once", "*select", "*/asyncio/base_events.py"},
    {IN_PYTHON, "*accept", "", "*/socket.py"},
    {IN_PYTHON, "_shutdown", "", "*/threading.py"},
    {IN_PYTHON, "_worker|_worker_loop", "|*get",
     "*/concurrent/futures/*|*/torch/utils/data/_utils/worker.py"},
    {IN_PYTHON, "_process_worker", "*get", "*/concurrent/futures/*"},
    {IN_PYTHON, "worker", "|*get", "*/multiprocessing/pool.py", "lock|pipe|sleep"},
    {IN_PYTHON, "*_feed", "*wait", "*/multiprocessing/queues.py"},
    {IN_PYTHON, "Arbiter.sleep|SyncWorker.wait|ThreadWorker.run", "|*select", "*/gunicorn/*"},
    {IN_PYTHON, "_run_app|RequestHandler.start|Server.main_loop", "|sleep",
     "*/aiohttp/*|*/uvicorn/*"},

    {IN_RUBY, "*Puma::ThreadPool#spawn_thread", "Thread::ConditionVariable#wait"},
    {IN_RUBY,
     "*Puma::ThreadPool::Automaton#start!|*Puma::Cluster::Worker#run|Puma::Cluster#run|"
     "Puma::Single#run|Puma::Reactor#select_loop|Puma::Server#handle_servers",
     "Kernel#sleep|Thread#join|IO#wait_readable|IO.select|NIO::Selector#select"},
    {IN_RUBY, "block in <class:RubyThreadLocalVar>", "Thread::Queue#pop"},
    {IN_RUBY, "TCPServer#accept|UNIXServer#accept", ""},
};

/* The places where a thread waits while every goroutine or asyncio task is suspended. */
#define TASK_SCHEDULERS "runtime.findRunnable|runtime.findrunnable|runtime.stopm|*_run_once"
#define TASK_SCHEDULER_MODULES "*/uvloop/*"

/* A thread that runs nothing but one of these files is that library's helper. */
#define HELPER_MODULES \
    "java|libmicrohttpd*|libjvm.so|libjli.so|libjemalloc*|libgomp*|libomp*|libiomp*|libopenblas*|" \
    "libtbb*|libscipy_openblas*|libcuda.so*"

/* These may call a program's own code without its being a request or a job. */
#define STARTER_FUNCTIONS \
    "runtime.*|std::*|<std::*|core::*|<core::*|alloc::*|<alloc::*|void std::*|__rust_*|*.gowrap*|" \
    "java.lang.Thread.run*|*$$Lambda*|java.lang.reflect.*|jdk.internal.reflect.*|" \
    "java.lang.invoke.*|com.sun.tools.javac.launcher.*|Kernel#loop"
#define STARTER_FILES "*/threading.py|*/runpy.py|<frozen runpy>|*/multiprocessing/*|*/include/c++/*"

/* Whatever waits below one of these is part of a job. GLib's blocking calls end in _sync. */
#define JOB_FUNCTIONS \
    "node::SyncProcessRunner*|_WorkItem.run|*.handle_request|*.handle_one_request|" \
    "java.util.concurrent.FutureTask.run|*_sync"

/* A program that has started its threads, and waits for them to end, or forever. */
#define MAIN_FUNCTIONS "main|*.main|<module>|<main>"
#define JOINING_FUNCTIONS \
    "*pthread_join|*pthread_clockjoin_ex|std::thread::join*|Thread.join|java.lang.Thread.join|" \
    "Thread#join|runtime.block"
