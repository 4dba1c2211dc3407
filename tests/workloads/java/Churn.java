import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Loads copies of one class under ever new names, runs each, and has it unloaded. So new classes and
 * their code take the places of old ones. Each runs on a thread that has the name of its class.
 */
public class Churn extends ClassLoader {
    public static class C000000 implements Runnable {
        static volatile long sink;

        static long spin(long state) {
            for (int i = 0; i < 100; i++) {
                state = state * 31 + (state >>> 7);
            }
            return state;
        }

        public void run() {
            for (long end = System.nanoTime() + 40_000_000; System.nanoTime() < end; ) {
                sink = spin(sink + 1);
            }
        }
    }

    Class<?> define(String template, String name) {
        byte[] bytes = template.replace("C000000", name).getBytes(StandardCharsets.ISO_8859_1);

        return defineClass("Churn$" + name, bytes, 0, bytes.length);
    }

    static void runCopy(String template, String name) throws Exception {
        Object task = new Churn().define(template, name).getConstructor().newInstance();
        Thread thread = new Thread((Runnable) task, name);

        thread.start();
        thread.join();
    }

    public static void main(String[] arguments) throws Exception {
        String directory = System.getProperty("java.class.path");
        byte[] bytes = Files.readAllBytes(Paths.get(directory, "Churn$C000000.class"));

        System.out.println("ready");
        for (int number = 1; ; number++) {
            runCopy(new String(bytes, StandardCharsets.ISO_8859_1), String.format("C%06d", number));
            if (number % 3 == 0) {
                System.gc();
            }
        }
    }
}
