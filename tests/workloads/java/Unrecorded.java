/**
 * Spends its time in calls that the JIT keeps no record of. The next record is that of a call in
 * cheap, which is inlined too.
 */
public class Unrecorded {
    static final byte[] FROM = new byte[1 << 16];
    static final byte[] TO = new byte[1 << 16];
    static int length = FROM.length;

    static void copy() {
        System.arraycopy(FROM, 0, TO, 0, length);
    }

    static void apart() {}

    static void cheap() {
        apart();
    }

    static void round() {
        copy();
        cheap();
    }

    public static void main(String[] arguments) {
        for (int count = 0; count < 30000; count++) {
            round();
        }
        System.out.println("ready");
        for (;;) {
            round();
        }
    }
}
