import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;

/** Threads that are paused in each way, and others that wait through the pauses for other reasons. */
public class Collected {
    static final Object HELD = new Object();
    static volatile Object sink;
    static Object[] live;

    static void compute() {
        while (true) {
            sink = Thread.currentThread();
        }
    }

    static void allocate() {
        while (true) {
            sink = new long[1 << 17];
        }
    }

    static void nap() {
        try {
            Thread.sleep(1000000);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void contend() {
        synchronized (HELD) {
            sink = HELD;
        }
    }

    static void start(String name, Runnable work) {
        Thread thread = new Thread(work, name);

        thread.setDaemon(true);
        thread.start();
    }

    static long pausedMilliseconds() {
        long sum = 0;

        for (GarbageCollectorMXBean bean : ManagementFactory.getGarbageCollectorMXBeans()) {
            sum += bean.getName().contains("Concurrent") ? 0 : bean.getCollectionTime();
        }
        return sum;
    }

    /** Collects from one line of input for a while, and prints how long the pauses took. */
    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 1000000; i++) {
            live = new Object[] {live};
        }

        synchronized (HELD) {
            start("nap", Collected::nap);
            start("contend", Collected::contend);
            start("compute", Collected::compute);
            pausedMilliseconds();
            System.out.println("ready");
            System.in.read();

            // A profiler that has just started needs a moment to find the JVM.
            Thread.sleep(500);
            long before = pausedMilliseconds();
            start("allocate", Collected::allocate);
            for (long end = System.nanoTime() + 1500000000L; System.nanoTime() < end; ) {
                System.gc();
                Thread.sleep(10);
            }
            System.out.println(pausedMilliseconds() - before);
            Runtime.getRuntime().halt(0);
        }
    }
}
