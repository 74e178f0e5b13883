"""Tables whose subtasks do no work, and hang or crash to order."""

from api import wait_until
from tables import Table, make_config, make_schema

DRILL_TASK = "DrillTask"


class DrillTable(Table):
    """`settings` are those of tests/drill/plugin.cc."""

    def __init__(self, host, name, **settings):
        tasks = {"taskTypeConfigsMap": {DRILL_TASK: {key: str(value) for key, value in settings.items()}}}
        super().__init__(host, make_schema(name), make_config(name, task=tasks))

    def drill(self):
        return self.api.post("/tasks/schedule", taskType=DRILL_TASK, tableName=self.name)[DRILL_TASK]

    def drill_until_it_runs(self):
        task = self.drill()

        def has_begun():
            return any(isinstance(each, list) for each in self.api.get(f"/tasks/subtask/{task}/progress").values())

        wait_until(has_begun, f"{task} runs")
        return task
