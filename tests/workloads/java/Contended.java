import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;

/** Four jobs at a time go to a pool of eight. One holds the monitor, and three wait for it. */
public class Contended {
    static final Object CACHE = new Object();

    static void refreshCache() {
        synchronized (CACHE) {
            try {
                Thread.sleep(15);
            } catch (InterruptedException interruption) {
                Thread.currentThread().interrupt();
            }
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(8);
        Semaphore clients = new Semaphore(4);

        for (int jobs = 0; ; jobs++) {
            clients.acquire();
            pool.execute(() -> {
                refreshCache();
                clients.release();
            });
            if (jobs == 20) {
                System.out.println("ready");
            }
        }
    }
}
