/**
 * Runs main > round > heavy or light > middle > inner > leaf until it is ended, or for a number of
 * rounds. heavy takes three times as long as light. The tests find lines by their comments.
 */
public class Known {
    static final long FACTOR = 6364136223846793005L;
    static volatile long sink;

    static long leaf(long state, int count) {
        for (int i = 0; i < count; i++) state = state * FACTOR + (state >>> 17); // in leaf
        return state;
    }

    static long inner(long state, int count) {
        return leaf(state, count) + 1; // in inner
    }

    static long middle(long state, int count) {
        return inner(state, count) + 1; // in middle
    }

    static long heavy(long state) {
        return middle(state, 6000) + 1; // in heavy
    }

    static long light(long state) {
        return middle(state, 2000) + 1; // in light
    }

    static long round(long state) {
        state = heavy(state); // calls heavy
        return light(state); // calls light
    }

    public static void main(String[] arguments) {
        long warmRounds = Long.getLong("warm", 30000);
        long lastRound = Long.getLong("rounds", Long.MAX_VALUE);
        long state = 1;

        for (long count = 0; count < lastRound; count++) {
            state = round(state); // in main
            if (count == warmRounds) {
                sink = state;
                System.out.println("ready");
            }
        }
        sink = state;
    }
}
