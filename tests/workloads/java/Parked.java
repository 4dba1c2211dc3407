import java.util.concurrent.locks.LockSupport;

/**
 * Parks threads under compiled and inlined frames, a lambda, 600 recursive calls, and a frame that is
 * then deoptimized. It prints each thread's name and its stack as the JVM sees it, and then "ready".
 */
public class Parked {
    static final Object MONITOR = new Object();
    static volatile boolean isWarm;

    static class Waiter {
        void await() {
            while (isWarm) {
                LockSupport.park();
            }
        }
    }

    static class OtherWaiter extends Waiter {
        void await() {}
    }

    static int größe(Waiter waiter) {
        waiter.await();
        return 1;
    }

    static int outer(Waiter waiter) {
        return größe(waiter) + 1;
    }

    static int recurse(Waiter waiter, int depth) {
        return depth == 0 ? outer(waiter) : recurse(waiter, depth - 1) + 1;
    }

    static void contend() {
        synchronized (MONITOR) {
            MONITOR.notify();
        }
    }

    static Thread begin(String name, Runnable task, Thread.State state) throws Exception {
        Thread thread = new Thread(task, name);

        thread.start();
        while (thread.getState() != state) {
            Thread.sleep(1);
        }
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        Waiter waiter = new Waiter();

        for (int i = 0; i < 30000; i++) {
            recurse(waiter, 3);
        }
        isWarm = true;

        synchronized (MONITOR) {
            Thread deoptimized = begin("deoptimized", () -> outer(waiter), Thread.State.WAITING);
            Class.forName("Parked$OtherWaiter");

            Thread[] threads = {
                deoptimized,
                begin("deep", () -> recurse(waiter, 600), Thread.State.WAITING),
                begin("contending", Parked::contend, Thread.State.BLOCKED),
            };
            for (Thread thread : threads) {
                for (StackTraceElement frame : thread.getStackTrace()) {
                    String method = frame.getClassName() + "." + frame.getMethodName();
                    System.out.println(thread.getName() + " " + method + " "
                            + frame.getFileName() + " " + frame.getLineNumber());
                }
            }
            System.out.println("ready");
            Thread.sleep(Long.MAX_VALUE);
        }
    }
}
