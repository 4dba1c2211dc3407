/**
 * Runs main > outer > middle > inner > a short sleep until it is ended, and says when it is warm.
 * The test has all but main compiled, and none inlined.
 */
import java.util.concurrent.locks.LockSupport;

public class Callers {
    static int inner(int state) {
        LockSupport.parkNanos(2_000_000);
        return state + 1;
    }

    static int middle(int state) {
        return inner(state) + 1;
    }

    static int outer(int state) {
        return middle(state) + 1;
    }

    public static void main(String[] arguments) {
        int state = outer(outer(0));
        System.out.println("warm");
        for (;;) {
            state = outer(state);
        }
    }
}
