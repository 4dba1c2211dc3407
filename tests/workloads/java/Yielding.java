/**
 * Virtual threads run descend 150 deep, then first > second > third, where they are unmounted
 * again and again. The stack is too deep to be copied back whole. It needs Java 21.
 *
 * With an argument, they also compete for a monitor, which unmounts them from Java 24.
 */
public class Yielding {
    static final Object LOCK = new Object();

    static boolean competes;

    static void third() {
        Thread.yield();
        if (competes) {
            synchronized (LOCK) {
                Thread.yield();
            }
        }
    }

    static void second() {
        third();
        third();
    }

    static void first() {
        for (;;) {
            second();
        }
    }

    static void descend(int depth) {
        if (depth == 1) {
            first();
        } else {
            descend(depth - 1);
        }
    }

    static void run() {
        descend(150);
    }

    public static void main(String[] arguments) throws Exception {
        competes = arguments.length > 0;
        for (int i = 0; i < 8; i++) {
            Thread.startVirtualThread(Yielding::run);
        }

        Thread.sleep(300);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
