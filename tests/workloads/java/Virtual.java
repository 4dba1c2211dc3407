import java.util.concurrent.locks.LockSupport;

/**
 * Virtual threads run first or second > descend, many times over > work > spin. Each parks in work,
 * so when it spins, most of its frames are still in the heap. It needs Java 21.
 */
public class Virtual {
    static volatile long sink;
    static volatile Object garbage;

    static void spin() {
        long state = sink;

        for (int i = 0; i < 300000; i++) {
            state = state * 31 + (state >>> 7);
        }
        sink = state;
    }

    static void work() {
        for (int i = 0; i < 20; i++) {
            LockSupport.parkNanos(1000);
            garbage = new byte[100000];
            spin();
        }
    }

    static void descend(int depth, long a, long b, long c, long d, long e, long f) {
        if (depth == 1) {
            work();
        } else {
            if (depth == 10) {
                Thread.yield();
            }
            descend(depth - 1, a, b, c, d, e, f);
        }
    }

    static void first() {
        descend(20, 1, 2, 3, 4, 5, 6);
    }

    static void second() {
        descend(150, 1, 2, 3, 4, 5, 6);
    }

    public static void main(String[] arguments) throws Exception {
        for (int count = 0; ; count++) {
            Thread one = Thread.startVirtualThread(Virtual::first);
            Thread two = Thread.startVirtualThread(Virtual::second);

            one.join();
            two.join();
            if (count == 10) {
                System.out.println("ready");
            }
        }
    }
}
