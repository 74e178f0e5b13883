import java.util.Map;
import java.util.TreeMap;
import org.apache.pinot.common.auth.StaticTokenAuthProvider;
import org.apache.pinot.common.minion.MinionClient;
import org.apache.pinot.spi.config.task.AdhocTaskConfig;
import org.apache.pinot.spi.utils.JsonUtils;

/** An operator's script for Pinot. Takes URL, token, a table to schedule and one to execute on; prints what it saw. */
public class PinotScript {
  private static final String MERGE = "MergeRollupTask";

  private static String awaitEnd(MinionClient client, String task) throws Exception {
    while (true) {
      String state = client.getTaskState(task);
      if (!state.contains("NOT_STARTED") && !state.contains("IN_PROGRESS")) {
        return state;
      }
      Thread.sleep(20);
    }
  }

  public static void main(String[] args) throws Exception {
    MinionClient client = new MinionClient(args[0], new StaticTokenAuthProvider("Bearer " + args[1]));
    Map<String, Object> seen = new TreeMap<>();

    Map<String, String> scheduled = client.scheduleMinionTasks(MERGE, args[2]);
    seen.put("scheduled", scheduled);
    seen.put("scheduledEnd", awaitEnd(client, scheduled.get(MERGE)));
    seen.put("scheduledAgain", client.scheduleMinionTasks(null, null));

    Map<String, String> configs = Map.of("day.bucketTimePeriod", "1d", "day.mergeType", "rollup",
        "day.roundBucketTimePeriod", "1d");
    AdhocTaskConfig adhoc = new AdhocTaskConfig(MERGE, args[3], "fromJava", configs);
    Map<String, String> executed = client.executeTask(adhoc, null);
    seen.put("executed", executed);
    seen.put("executedEnd", awaitEnd(client, executed.get(args[3])));
    seen.put("executedAgain", client.executeTask(new AdhocTaskConfig(MERGE, args[3], null, configs), null));
    seen.put("states", client.getTasksStates(MERGE));
    try {
      client.executeTask(adhoc, null);
    } catch (Exception refusal) {
      seen.put("refusal", refusal.getMessage());
    }
    System.out.println(JsonUtils.objectToString(seen));
  }
}
