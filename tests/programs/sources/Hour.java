import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.TimeUnit;

/** Waits an hour in the named way, and prints the nanoseconds that passed. */
public class Hour {
    public static void main(String[] arguments) throws InterruptedException {
        long steady = System.nanoTime();
        long wall = System.currentTimeMillis();
        switch (arguments[0]) {
            case "sleep" -> Thread.sleep(3_600_000);
            case "park" -> new SynchronousQueue<>().poll(1, TimeUnit.HOURS);
            default -> throw new IllegalArgumentException(arguments[0]);
        }
        steady = System.nanoTime() - steady;
        wall = System.currentTimeMillis() - wall;
        System.out.println(steady + " " + wall * 1_000_000);
    }
}
