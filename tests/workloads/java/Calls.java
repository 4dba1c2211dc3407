/**
 * Spends its time in calls rather than in methods: prologues, epilogues, dispatch stubs, adapters,
 * the collector's barriers, and the runtime's stubs for arrays.
 */
public class Calls {
    interface Step {
        int take(int state);
    }

    static class Add implements Step {
        public int take(int state) {
            return tiny(state) + 1;
        }
    }

    static class Wide implements Step {
        public int take(int state) {
            return many(state, 1, 2, 3, 4, 5, 6, 7, 8, 9);
        }
    }

    static class Slow implements Step {
        public int take(int state) {
            return interpreted(state, 1, 2, 3, 4, 5, 6, 7);
        }
    }

    static class Store implements Step {
        final Object[][] kept = new Object[4096][];
        final byte[] from = new byte[512];
        final byte[] to = new byte[512];

        public int take(int state) {
            int index = state & (kept.length - 1);
            Object[] old = kept[index];

            kept[index] = new Object[] {old == null ? this : old[1], new int[4]};
            System.arraycopy(from, 0, to, 0, 256 + (state & 255));
            return state + 7;
        }
    }

    static int tiny(int state) {
        return state * 31;
    }

    static int many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) {
        return tiny(a + b + c + d + e + f + g + h + i + j);
    }

    static int interpreted(int a, int b, int c, int d, int e, int f, int g, int h) {
        return many(a, b, c, d, e, f, g, h, 1, 2);
    }

    static int dispatch(Step step, int state) {
        return step.take(state);
    }

    static int round(Step[] steps, int state) {
        for (Step step : steps) {
            state = dispatch(step, state);
        }
        return state;
    }

    public static void main(String[] arguments) {
        Step[] steps = {new Add(), new Wide(), new Slow(), new Store()};
        int state = 1;

        for (int count = 0; count < 200000; count++) {
            state = round(steps, state);
        }
        System.out.println("ready");
        for (;;) {
            state = round(steps, state);
        }
    }
}
