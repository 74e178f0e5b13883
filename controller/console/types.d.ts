// The shapes of the REST replies that the console reads. See docs/rest.md.

type Child = Node | string | number | null | undefined | false | Child[];
type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

interface Overview {
  timeMs: number;
  leader: { url: string; epoch: number };
  minions: Minion[];
  targets: Target[];
  stoppedTaskTypes: string[];
  demand: {
    minionTag: string;
    dispatchable: number;
    running: number;
    minions: number;
    tables: string[];
    waitingSinceMs: number | null;
  }[];
  held: { reason: string; table: string; taskType: string; subtasks: number }[];
  tables: TableSummary[];
}

interface Minion {
  instanceId: string;
  status: "ONLINE" | "DRAINED" | "OFFLINE";
  runningTaskCount: number;
  slots: number;
  tags: string[];
}

interface Target {
  address: string;
  category: string;
  status: "HEALTHY" | "UNHEALTHY";
  since: string;
  reason: string | null;
  heldSubtasks: number;
  pausedPartitions: number;
}

interface TableSummary {
  name: string;
  segments: number;
  rows: number;
  liveRows: number;
  bytes: number;
  keyCount: number | null;
  running: number;
  waiting: number;
  parked: number;
  parkedCause: string | null;
  paused: boolean;
  quarantined: boolean;
  onHold: boolean;
  publishProblem: string | null;
  stream: StreamSummary | null;
  taskTypes: TypeSummary[];
}

interface StreamSummary {
  lag: number | null;
  partitions: number;
  paused: boolean;
  stopped: { state: string; reasonCode: string; reason: string; partitions: number }[];
  errors: string[];
}

interface TypeSummary {
  taskType: string;
  nextRunMs: number | null;
  lastCompletedMs: number | null;
  error: string | null;
  lastFailure: string | null;
  levels: { level: string; pendingBuckets: number; delayBuckets: number }[];
}

interface Partition {
  topic: string;
  partition: number;
  state: string;
  reason: string | null;
  nextOffset: number | null;
  lag: number | null;
  deadLetters: number;
}

interface Timeline {
  timeMs: number;
  retentionEdgeMs: number | null;
  marks: Mark[];
}

interface Mark {
  name: string;
  mergeLevel: string | null;
  startTimeMs: number;
  endTimeMs: number;
  datedByCreation: boolean;
  segments: number;
  rows: number;
  liveRows: number;
  bytes: number;
}

interface Plan {
  subtasks: { taskType: string; segments: string[]; rows: number; files?: string[] }[];
  spent: { taskType: string; segment: string }[];
  skipped: { taskType: string; segment: string; reason: string; detail: string }[];
  warnings: string[];
}

interface SubtaskCount {
  total: number;
  waiting: number;
  running: number;
  completed: number;
  error: number;
  timedOut: number;
  dropped: number;
  aborted: number;
  parked?: number;
}

interface RecentTasks {
  total: number;
  tasks: TaskSummary[];
}

interface TaskSummary {
  name: string;
  taskType: string;
  state: string;
  triggeredBy: string;
  tables: string[];
  subtaskCount: SubtaskCount;
  createdMs: number;
  finishedMs: number | null;
}

interface TaskDetails {
  taskState: string;
  subtaskCount: SubtaskCount;
  startTime: string;
  subtaskInfos: Subtask[];
  omittedSubtasks?: number;
}

interface Subtask {
  taskId: string;
  state?: string;
  attempts: number;
  participant?: string;
  info?: string;
  held?: string;
  parked?: boolean;
  crashes?: number;
  memoryBytes?: number;
  taskConfig: { taskType: string; tableName: string };
}

type Progress = Record<string, string | { stage: string; done: number; total: number }[]>;

// One reason why the cluster is not keeping up.
interface Notice {
  tone: "warn" | "bad";
  tables: string[] | null; // Null if it concerns all.
  title: string;
  detail: string;
}
