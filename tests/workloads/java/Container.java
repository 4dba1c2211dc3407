import java.io.File;
import org.apache.catalina.startup.Tomcat;

/** Serves a web application with Tomcat, on a free port of the loopback address, which it prints. */
public class Container {
    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();

        tomcat.setBaseDir(arguments[0]);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.addWebapp("", new File(arguments[1]).getAbsolutePath());
        tomcat.start();
        System.out.println(tomcat.getConnector().getLocalPort());
        tomcat.getServer().await();
    }
}
