/** Runs main > enter, in C > callBack > spin, in C, until it is ended. The argument is native.c's library. */
public class Native {
    static native void enter();

    static native void spin();

    static void callBack() {
        spin();
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        for (int count = 0; ; count++) {
            enter();
            if (count == 3000) {
                System.out.println("ready");
            }
        }
    }
}
