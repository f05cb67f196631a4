import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.beans.Introspector;
import java.beans.PropertyDescriptor;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;

/** Keeps a HikariCP pool busy, configured from the variables that Spring Boot binds to it. */
public final class Hikari {
  private static final String PREFIX = "SPRING_DATASOURCE_HIKARI_";
  private static final int THREADS = 20;

  private Hikari() {}

  public static void main(String[] args) throws Exception {
    HikariConfig config = new HikariConfig();
    config.setJdbcUrl(System.getenv("JDBC_URL"));
    List<PropertyDescriptor> bound = new ArrayList<>();
    for (PropertyDescriptor property : Introspector.getBeanInfo(HikariConfig.class).getPropertyDescriptors()) {
      String value = System.getenv(variable(property));
      if (value != null) {
        property.getWriteMethod().invoke(config, Integer.parseInt(value));
        bound.add(property);
      }
    }

    // Starting the pool replaces the values that it does not accept.
    HikariDataSource pool = new HikariDataSource(config);
    for (PropertyDescriptor property : bound) {
      System.out.println(variable(property) + "=" + property.getReadMethod().invoke(pool));
    }
    for (int i = 0; i < THREADS; i++) {
      new Thread(() -> work(pool)).start();
    }
  }

  private static String variable(PropertyDescriptor property) {
    return PREFIX + property.getName().toUpperCase(java.util.Locale.ROOT);
  }

  private static void work(HikariDataSource pool) {
    while (true) {
      try (Connection connection = pool.getConnection(); Statement statement = connection.createStatement()) {
        statement.execute("SELECT pg_sleep(0.2)");
      } catch (SQLException failure) {
        System.err.println(failure.getMessage());
      }
    }
  }
}
