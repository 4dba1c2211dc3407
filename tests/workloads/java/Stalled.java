/** Allocates faster than a concurrent collector can free, and takes no lock. */
public class Stalled {
    static final Object[] LIVE = new Object[400000];

    static void allocate() {
        for (long i = 0; ; i++) {
            LIVE[(int) (i * 7919 % LIVE.length)] = new byte[200];
            if (i == 2 * LIVE.length) {
                System.out.println("ready");
            }
        }
    }

    public static void main(String[] arguments) {
        new Thread(Stalled::allocate, "allocate").start();
    }
}
