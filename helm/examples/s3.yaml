# The least that a cluster on S3 needs, and one table.
deepStore:
  s3:
    uri: s3://lake/tamp
    region: eu-north-1
    existingSecret: s3-credentials

tables:
  events:
    schema:
      schemaName: events
      dimensionFieldSpecs:
        - {name: page, dataType: STRING}
      metricFieldSpecs:
        - {name: views, dataType: LONG}
      dateTimeFieldSpecs:
        - {name: ts, dataType: LONG, format: "1:MILLISECONDS:EPOCH", granularity: "1:MILLISECONDS"}
    config:
      tableName: events
      tableType: OFFLINE
      segmentsConfig: {timeColumnName: ts, retentionTimeUnit: DAYS, retentionTimeValue: "365"}
      task:
        taskTypeConfigsMap:
          MergeRollupTask:
            schedule: "0 */10 * * * ?"
            day.mergeType: rollup
            day.bucketTimePeriod: 1d
            day.bufferTimePeriod: 1d
            day.roundBucketTimePeriod: 1h
