/** Runs main > outer > spin until it is ended, and says when spin has had time to be compiled. */
public class Chain {
    static int spin(int state) {
        for (int i = 0; i < 20000; i++) {
            state = state * 31 + i;
        }
        return state;
    }

    static int outer(int state) {
        return spin(state) + 1;
    }

    public static void main(String[] arguments) {
        int state = 0;
        for (long round = 0; ; round++) {
            state = outer(state);
            if (round == 40000) {
                System.out.println("warm " + state);
            }
        }
    }
}
