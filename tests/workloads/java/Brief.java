import java.util.concurrent.locks.LockSupport;

/** Exits after a second and a half, while a thread is still parked. */
public class Brief {
    static void parkForGood() {
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread thread = new Thread(Brief::parkForGood);

        thread.setDaemon(true);
        thread.start();
        Thread.sleep(1500);
    }
}
