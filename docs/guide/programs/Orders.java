import java.util.List;
import java.util.stream.IntStream;

/** Four workers check orders without end. */
public class Orders {
    static final List<String> CODES = IntStream.range(0, 200).mapToObj(n -> "AB-" + n).toList();
    static int written;

    static boolean isValid(String code) {
        return code.matches("(?<depot>[A-Z]{2})-(?<number>[0-9]{1,6})");
    }

    static synchronized void writeAudit() throws InterruptedException {
        Thread.sleep(5); // Stands for a write to disk.
        written++;
    }

    static void work() {
        try {
            while (true) {
                for (int i = 0; i < 20; i++) {
                    CODES.stream().filter(Orders::isValid).count();
                }
                writeAudit();
            }
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
        }
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 4; i++) {
            new Thread(Orders::work, "worker").start();
        }
    }
}
