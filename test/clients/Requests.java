import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Scanner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Serves each line of its input from a HikariCP pool, in a transaction. requests_test.go describes the lines. */
public final class Requests {
  private Requests() {}

  public static void main(String[] args) {
    HikariConfig config = new HikariConfig();
    config.setJdbcUrl(System.getenv("JDBC_URL"));
    config.setMaximumPoolSize(Integer.parseInt(System.getenv("DB_POOL")));
    config.setAutoCommit(false);
    if (!Boolean.parseBoolean(System.getenv("EAGER"))) {
      config.setMinimumIdle(0);
    }
    HikariDataSource pool = new HikariDataSource(config);
    // As in a servlet container, the threads take turns.
    ExecutorService threads = Executors.newFixedThreadPool(100);
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      String[] request = lines.nextLine().split(" ", 3);
      threads.execute(() -> serve(pool, request));
    }
  }

  private static void serve(HikariDataSource pool, String[] request) {
    try (Connection connection = pool.getConnection(); Statement statement = connection.createStatement()) {
      statement.execute(request[2]);
      Thread.sleep(Integer.parseInt(request[1]));
      connection.commit();
    } catch (SQLException | InterruptedException failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.out.println(request[0]);
  }
}
