import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** Has C's qsort call a Java method, through the foreign function interface. It needs Java 22. */
public class Upcall {
    static int compare(MemorySegment left, MemorySegment right) {
        return Long.compare(left.address(), right.address());
    }

    public static void main(String[] arguments) throws Throwable {
        Linker linker = Linker.nativeLinker();
        FunctionDescriptor comparison = FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS);
        MethodHandle sort = linker.downcallHandle(linker.defaultLookup().find("qsort").get(),
                FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS));
        MemorySegment comparator = linker.upcallStub(
                MethodHandles.lookup().findStatic(Upcall.class, "compare", comparison.toMethodType()),
                comparison, Arena.global());
        MemorySegment numbers = Arena.global().allocate(4000);

        for (int count = 0; ; count++) {
            sort.invokeExact(numbers, 1000L, 4L, comparator);
            if (count == 100) {
                System.out.println("ready");
            }
        }
    }
}
