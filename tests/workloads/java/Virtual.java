import java.nio.ByteBuffer;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;

/**
 * Virtual threads run first > descend or second > climb, many times over, then work > spin. Each
 * parks in work, so when it spins, most of its frames are still in the heap. It needs Java 21.
 *
 * With an argument, they spin in native code, and so run on through one collection after another.
 */
public class Virtual {
    static final ByteBuffer INPUT = ByteBuffer.allocateDirect(1 << 18);
    static final ByteBuffer OUTPUT = ByteBuffer.allocateDirect(1 << 20);

    static boolean isNative;
    static volatile long sink;
    static volatile Object garbage;

    static void spin() {
        if (isNative) {
            Deflater deflater = new Deflater(Deflater.BEST_COMPRESSION);

            deflater.setInput(INPUT.duplicate());
            deflater.deflate(OUTPUT.duplicate());
            deflater.end();
            return;
        }

        long state = sink;
        for (int i = 0; i < 300000; i++) {
            state = state * 31 + (state >>> 7);
        }
        sink = state;
    }

    static void work() {
        for (int i = 0; i < (isNative ? 2 : 20); i++) {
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

    static void climb(int depth, long a, long b, long c, long d, long e, long f) {
        if (depth == 1) {
            work();
        } else {
            if (depth == 10) {
                Thread.yield();
            }
            climb(depth - 1, a, b, c, d, e, f);
        }
    }

    static void first() {
        descend(20, 1, 2, 3, 4, 5, 6);
    }

    static void second() {
        climb(150, 1, 2, 3, 4, 5, 6);
    }

    static void collect() {
        for (;;) {
            System.gc();
            LockSupport.parkNanos(3000000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        isNative = arguments.length > 0;
        if (isNative) {
            new Random(1).ints(INPUT.capacity(), 0, 16).forEach(value -> INPUT.put((byte) value));
            INPUT.flip();
            new Thread(Virtual::collect).start();
        }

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
