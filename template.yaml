AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: tasan - push reminders on the local second, and Teams kept to a policy

Metadata:
  # W1028: the conditions in Globals are always true for some of the functions that share them.
  cfn-lint: {config: {ignore_checks: [W1028]}}

Parameters:
  Halves:
    Description: What to deploy
    Type: String
    AllowedValues: [both, reminders, teams]
    Default: both
  AlarmEmail: {Description: Gets the alarms (optional), Type: String, Default: ""}
  OidcIssuer: {Description: Issuer of the tokens with which phones call the API (optional), Type: String, Default: ""}
  OidcAudience: {Description: The audience that those tokens name, Type: String, Default: ""}
  GraphTenantId: {Description: Tenant of the Entra app (Teams only), Type: String, Default: ""}
  GraphClientId: {Description: Client id of the Entra app (Teams only), Type: String, Default: ""}
  ExpoUrl: {Description: Base of the push service, Type: String, Default: "https://exp.host"}
  ExpoRate: {Description: Notifications a second; 0 turns pacing off, Type: Number, MinValue: 0, Default: 600}
  Apns: {Description: Push straight to Apple, Type: String, AllowedValues: [enabled, disabled], Default: disabled}
  Fcm: {Description: Push straight to Google, Type: String, AllowedValues: [enabled, disabled], Default: disabled}
  ApnsUrl: {Description: In place of Apple's own hosts (optional), Type: String, Default: ""}
  ApnsRate: {Description: Pushes a second; 0 turns pacing off, Type: Number, MinValue: 0, Default: 0}
  FcmUrl: {Description: In place of Google's own host (optional), Type: String, Default: ""}
  FcmRate: {Description: Pushes a second; 0 turns pacing off, Type: Number, MinValue: 0, Default: 10000}
  ReceiptDelay: {Description: Seconds before the first receipt check, Type: Number, MinValue: 0, Default: 900}
  GraphUrl: {Description: Base of Microsoft Graph, Type: String, Default: "https://graph.microsoft.com"}
  LoginUrl: {Description: Base of its token service, Type: String, Default: "https://login.microsoftonline.com"}
  GraphRate: {Description: Graph requests a second; 0 turns pacing off, Type: Number, MinValue: 0, Default: 30}
  DispatchConcurrency: {Description: Batches at once of each priority but urgent, Type: Number, MinValue: 2, Default: 4}
  TeamsConcurrency: {Description: Batches of teams at once, Type: Number, MinValue: 2, Default: 16}
  Events: {Description: Events to your own systems, Type: String, AllowedValues: [enabled, disabled], Default: enabled}
  EventsConcurrency: {Description: Batches at once on each queue of events, Type: Number, MinValue: 2, Default: 32}
  ApiRateLimit: {Description: Requests a second to each route, Type: Number, MinValue: 1, Default: 2000}
  ApiBurstLimit: {Description: Requests at once to each route, Type: Number, MinValue: 1, Default: 1250}
  DomainName: {Description: A host name of your own for the API (optional), Type: String, Default: ""}
  CertificateArn: {Description: Its certificate in this Region, Type: String, Default: ""}
  WarmWrites: {Description: Write units a second to warm the table for (optional), Type: Number, Default: 0}
  WarmReads: {Description: Read units a second to warm the table for (optional), Type: Number, Default: 0}
  RestoredTable:
    Description: ARN of a table from a backup, to use in place of the stack's own (optional)
    Type: String
    AllowedPattern: "|arn:[^/]+:table/[^/]+"
    Default: ""
  SentUntil:
    Description: With RestoredTable, when the old table stopped sending, such as 2027-03-01T09:00:00Z
    Type: String
    AllowedPattern: '|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ'
    Default: ""
  LogRetentionDays: {Description: How long logs are kept, Type: Number, Default: 30}
  Architecture: {Description: Must match the build, Type: String, AllowedValues: [arm64, x86_64], Default: arm64}

Rules:
  OidcIsWholeOrAbsent:
    Assertions:
      - AssertDescription: Set both OidcIssuer and OidcAudience, or neither
        Assert: !Or
          - !And [!Equals [!Ref OidcIssuer, ""], !Equals [!Ref OidcAudience, ""]]
          - !And [!Not [!Equals [!Ref OidcIssuer, ""]], !Not [!Equals [!Ref OidcAudience, ""]]]
  DomainHasACertificate:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - AssertDescription: DomainName needs a CertificateArn
        Assert: !Not [!Equals [!Ref CertificateArn, ""]]
  RestoreAsksForNoDoseAgain:
    RuleCondition: !Not [!Equals [!Ref RestoredTable, ""]]
    Assertions:
      - AssertDescription: RestoredTable needs SentUntil; see docs/restore.md
        Assert: !Not [!Equals [!Ref SentUntil, ""]]

Conditions:
  HasReminders: !Not [!Equals [!Ref Halves, teams]]
  HasApns: !And [!Condition HasReminders, !Equals [!Ref Apns, enabled]]
  HasFcm: !And [!Condition HasReminders, !Equals [!Ref Fcm, enabled]]
  HasTeams: !Not [!Equals [!Ref Halves, reminders]]
  HasEntraApp: !And [!Condition HasTeams, !Not [!Equals [!Ref GraphClientId, ""]]]
  HasEvents: !Equals [!Ref Events, enabled]
  HasDomain: !Not [!Equals [!Ref DomainName, ""]]
  HasOwnTable: !Equals [!Ref RestoredTable, ""]
  WarmsWrites: !Not [!Equals [!Ref WarmWrites, "0"]]
  WarmsReads: !Not [!Equals [!Ref WarmReads, "0"]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

# No function reserves concurrency, which a new account has none of to give.
Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 256
    LoggingConfig: {LogGroup: !Ref Logs}
    Environment:
      Variables:
        TASAN_STACK: !Ref AWS::StackName
        TASAN_AWS_ENDPOINT: "" # For `sam local` to fill in.
        TASAN_TABLE: !If [HasOwnTable, !Ref Table, !Select [1, !Split [/, !Sub "${RestoredTable}/"]]]
        TASAN_SENT_UNTIL: !Ref SentUntil
        TASAN_URGENT_QUEUE: !If [HasReminders, !Ref UrgentQueue, ""]
        TASAN_HIGH_QUEUE: !If [HasReminders, !Ref HighQueue, ""]
        TASAN_NORMAL_QUEUE: !If [HasReminders, !Ref NormalQueue, ""]
        TASAN_LOW_QUEUE: !If [HasReminders, !Ref LowQueue, ""]
        TASAN_RECEIPTS_QUEUE: !If [HasReminders, !Ref ReceiptsQueue, ""]
        TASAN_TEAMS_QUEUE: !If [HasTeams, !Ref TeamsQueue, ""]
        TASAN_TEAMS_WAKE_QUEUE: !If [HasTeams, !Ref TeamsWakeQueue, ""]
        TASAN_EVENTS_QUEUE: !If [HasEvents, !Ref EventsQueue, ""]
        TASAN_EVENTS_SLOW_QUEUE: !If [HasEvents, !Ref EventsSlowQueue, ""]
        TASAN_SCHEDULE_GROUP: !Ref Schedules
        TASAN_SCHEDULE_ROLE: !GetAtt SchedulerRole.Arn
        # By name, since the function cannot refer to itself.
        TASAN_SCHEDULE_FUNCTION:
          !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-schedule

Resources:
  # ---- Shared by both halves ----

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: ipk, AttributeType: S}
        - {AttributeName: isk, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: listed
          KeySchema: [{AttributeName: ipk, KeyType: HASH}, {AttributeName: isk, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}
      WarmThroughput: !If
        - WarmsReads
        - {ReadUnitsPerSecond: !Ref WarmReads, WriteUnitsPerSecond: !If [WarmsWrites, !Ref WarmWrites, !Ref AWS::NoValue]}
        - !If [WarmsWrites, {WriteUnitsPerSecond: !Ref WarmWrites}, !Ref AWS::NoValue]
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      SSESpecification: {SSEEnabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      DefaultRouteSettings: {ThrottlingRateLimit: !Ref ApiRateLimit, ThrottlingBurstLimit: !Ref ApiBurstLimit}

  Domain:
    Type: AWS::ApiGatewayV2::DomainName
    # W1030: the empty default is never used, since the rule above asks for a certificate.
    Metadata: {cfn-lint: {config: {ignore_checks: [W1030]}}}
    Condition: HasDomain
    Properties:
      DomainName: !Ref DomainName
      DomainNameConfigurations: [{CertificateArn: !Ref CertificateArn, EndpointType: REGIONAL, SecurityPolicy: TLS_1_2}]

  DomainMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasDomain
    Properties: {DomainName: !Ref Domain, ApiId: !Ref Api, Stage: !Ref Api.Stage}

  ApiKeys:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The API keys, as a JSON object from name to key
      GenerateSecretString:
        {SecretStringTemplate: "{}", GenerateStringKey: admin, PasswordLength: 40, ExcludePunctuation: true}

  Logs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  WriteLogs:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: [logs:CreateLogStream, logs:PutLogEvents], Resource: !GetAtt Logs.Arn}]

  # CloudFormation tells schedules apart by name alone, whatever their group, so each carries the stack's name too.
  Schedules:
    Type: AWS::Scheduler::ScheduleGroup
    Properties: {Name: !Ref AWS::StackName}

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: scheduler.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-schedule
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-teams-sync

  # A queue shows a message again 90 s after a 60 s function took it, and gives up after six hours of that. The usual
  # six times the time-out would make the retry of a reminder six minutes late.
  DeadLetters:
    Type: AWS::SQS::Queue
    Properties: {QueueName: !Sub "${AWS::StackName}-dead", SqsManagedSseEnabled: true, MessageRetentionPeriod: 1209600}

  FailedSchedules:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-failed-schedules
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # ---- Reminders ----

  ExpoAccessToken:
    Type: AWS::SecretsManager::Secret
    Condition: HasReminders
    Properties: {Description: Expo's access token if the project asks for one, SecretString: unset}

  ApnsKey:
    Type: AWS::SecretsManager::Secret
    Condition: HasApns
    Properties: {Description: "JSON with the team_id, key_id and private_key of an APNs key", SecretString: unset}

  FcmServiceAccount:
    Type: AWS::SecretsManager::Secret
    Condition: HasFcm
    Properties: {Description: The JSON key file of a Firebase service account, SecretString: unset}

  UrgentQueue:
    Type: AWS::SQS::Queue
    Condition: HasReminders
    Properties:
      QueueName: !Sub ${AWS::StackName}-urgent
      SqsManagedSseEnabled: true
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 240}

  HighQueue:
    Type: AWS::SQS::Queue
    Condition: HasReminders
    Properties:
      QueueName: !Sub ${AWS::StackName}-high
      SqsManagedSseEnabled: true
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 240}

  NormalQueue:
    Type: AWS::SQS::Queue
    Condition: HasReminders
    Properties:
      QueueName: !Sub ${AWS::StackName}-normal
      SqsManagedSseEnabled: true
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 240}

  LowQueue:
    Type: AWS::SQS::Queue
    Condition: HasReminders
    Properties:
      QueueName: !Sub ${AWS::StackName}-low
      SqsManagedSseEnabled: true
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 240}

  ReceiptsQueue:
    Type: AWS::SQS::Queue
    Condition: HasReminders
    Properties:
      QueueName: !Sub ${AWS::StackName}-receipts
      SqsManagedSseEnabled: true
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 240}

  # To make something go out: now through a queue, or later through a schedule.
  PlanSending:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasReminders
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: [!GetAtt UrgentQueue.Arn, !GetAtt HighQueue.Arn, !GetAtt NormalQueue.Arn, !GetAtt LowQueue.Arn]
          - Effect: Allow
            Action: scheduler:CreateSchedule
            Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${Schedules}/*
          - Effect: Allow
            Action: iam:PassRole
            Resource: !GetAtt SchedulerRole.Arn
            Condition: {StringEquals: {iam:PassedToService: scheduler.amazonaws.com}}

  RegisterFunction:
    Type: AWS::Serverless::Function
    Condition: HasReminders
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-register
      Description: Device tokens
      CodeUri: functions/register
      Role: !GetAtt RegisterRole.Arn
      Timeout: 29
      Environment:
        Variables:
          TASAN_API_KEYS_SECRET: !Ref ApiKeys
          TASAN_OIDC_ISSUER: !Ref OidcIssuer
          TASAN_OIDC_AUDIENCE: !Ref OidcAudience
      Events:
        Put: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/users/{user}/devices/{device}"}}
        Delete: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/users/{user}/devices/{device}"}}
        Revoke: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/revoke"}}

  RegisterRole:
    Type: AWS::IAM::Role
    Condition: HasReminders
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs, !Ref PlanSending, !If [HasEvents, !Ref QueueEvents, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:DeleteItem,
                   dynamodb:PartiQLInsert, dynamodb:PartiQLUpdate]
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
              - {Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref ApiKeys}

  ApiFunction:
    Type: AWS::Serverless::Function
    Condition: HasReminders
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-api
      Description: Users, reminders, notifications and history
      CodeUri: functions/api
      Role: !GetAtt ApiRole.Arn
      Timeout: 29
      Environment:
        Variables:
          TASAN_API_KEYS_SECRET: !Ref ApiKeys
          TASAN_OIDC_ISSUER: !Ref OidcIssuer
          TASAN_OIDC_AUDIENCE: !Ref OidcAudience
          TASAN_EXPO_URL: !Ref ExpoUrl # `tasan doctor` tries the access.
          TASAN_EXPO_TOKEN_SECRET: !Ref ExpoAccessToken
          TASAN_APNS_KEY_SECRET: !If [HasApns, !Ref ApnsKey, ""]
          TASAN_FCM_ACCOUNT_SECRET: !If [HasFcm, !Ref FcmServiceAccount, ""]
          TASAN_APNS_URL: !Ref ApnsUrl
          TASAN_FCM_URL: !Ref FcmUrl
          TASAN_APNS_RATE: !Ref ApnsRate
          TASAN_FCM_RATE: !Ref FcmRate
          TASAN_EXPO_RATE: !Ref ExpoRate
          TASAN_LAMBDA_URL: !Sub https://lambda.${AWS::Region}.${AWS::URLSuffix}
      Events:
        V1: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: ANY, Path: "/v1/{proxy+}"}}
        Console: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/console"}}
        ConsoleFiles: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: GET, Path: "/console/{proxy+}"}}

  ApiRole:
    Type: AWS::IAM::Role
    Condition: HasReminders
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs, !Ref PlanSending, !If [HasEvents, !Ref QueueEvents, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem,
                   dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem, dynamodb:PartiQLInsert,
                   dynamodb:PartiQLUpdate]
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If [HasOwnTable, !Sub "${Table.Arn}/index/listed", !Sub "${RestoredTable}/index/listed"]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref ApiKeys
                  - !Ref ExpoAccessToken
                  - !If [HasApns, !Ref ApnsKey, !Ref AWS::NoValue]
                  - !If [HasFcm, !Ref FcmServiceAccount, !Ref AWS::NoValue]
              # For `tasan doctor`, which compares the limits with the load.
              - {Effect: Allow, Action: lambda:GetAccountSettings, Resource: "*"}
              - Effect: Allow
                Action: dynamodb:DescribeTable
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
              # For `tasan status` and `tasan redrive`. SQS moves dead letters with the caller's own permissions.
              - Effect: Allow
                Action: [sqs:GetQueueAttributes, sqs:SendMessage]
                Resource:
                  [!GetAtt UrgentQueue.Arn, !GetAtt HighQueue.Arn, !GetAtt NormalQueue.Arn, !GetAtt LowQueue.Arn,
                   !GetAtt ReceiptsQueue.Arn, !If [HasTeams, !GetAtt TeamsWakeQueue.Arn, !Ref AWS::NoValue]]
              - Effect: Allow
                Action: [sqs:GetQueueAttributes, sqs:StartMessageMoveTask, sqs:ReceiveMessage, sqs:DeleteMessage]
                Resource: !GetAtt DeadLetters.Arn

  ScheduleFunction:
    Type: AWS::Serverless::Function
    Condition: HasReminders
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-schedule
      Description: Planning, fan-out and the sweep
      CodeUri: functions/schedule
      Role: !GetAtt ScheduleRole.Arn
      Timeout: 900
      EventInvokeConfig:
        DestinationConfig: {OnFailure: {Type: SQS, Destination: !GetAtt FailedSchedules.Arn}}
      Events:
        Plan:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-plan
            GroupName: !Ref Schedules
            ScheduleExpression: rate(1 day)
            Input: '{"v":1,"message":"plan"}'
            RoleArn: !GetAtt SchedulerRole.Arn
        Sweep:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-sweep
            GroupName: !Ref Schedules
            ScheduleExpression: rate(5 minutes)
            Input: '{"v":1,"message":"sweep"}'
            RoleArn: !GetAtt SchedulerRole.Arn

  ScheduleRole:
    Type: AWS::IAM::Role
    Condition: HasReminders
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs, !Ref PlanSending]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:BatchWriteItem,
                   dynamodb:PartiQLUpdate]
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
              - {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt FailedSchedules.Arn}

  DispatchFunction:
    Type: AWS::Serverless::Function
    Condition: HasReminders
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-dispatch
      Description: Checks, claims, sends and records
      CodeUri: functions/dispatch
      Role: !GetAtt DispatchRole.Arn
      Timeout: 60
      MemorySize: 512 # For the share of a processor that comes with it.
      RecursiveLoop: Allow # It queues its own retries, which Lambda would stop as a loop after 16.
      Environment:
        Variables:
          TASAN_EXPO_URL: !Ref ExpoUrl
          TASAN_EXPO_TOKEN_SECRET: !Ref ExpoAccessToken
          TASAN_APNS_KEY_SECRET: !If [HasApns, !Ref ApnsKey, ""]
          TASAN_FCM_ACCOUNT_SECRET: !If [HasFcm, !Ref FcmServiceAccount, ""]
          TASAN_APNS_URL: !Ref ApnsUrl
          TASAN_FCM_URL: !Ref FcmUrl
          TASAN_APNS_RATE: !Ref ApnsRate
          TASAN_FCM_RATE: !Ref FcmRate
          TASAN_EXPO_RATE: !Ref ExpoRate
          TASAN_RECEIPT_DELAY: !Ref ReceiptDelay
      Events:
        Urgent:
          Type: SQS
          Properties:
            Queue: !GetAtt UrgentQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
        High:
          Type: SQS
          Properties:
            Queue: !GetAtt HighQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref DispatchConcurrency}
        Normal:
          Type: SQS
          Properties:
            Queue: !GetAtt NormalQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref DispatchConcurrency}
        Low:
          Type: SQS
          Properties:
            Queue: !GetAtt LowQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref DispatchConcurrency}

  DispatchRole:
    Type: AWS::IAM::Role
    Condition: HasReminders
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs, !Ref PlanSending, !If [HasEvents, !Ref QueueEvents, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem,
                   dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:BatchWriteItem, dynamodb:PartiQLInsert,
                   dynamodb:PartiQLUpdate]
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If [HasOwnTable, !Sub "${Table.Arn}/index/listed", !Sub "${RestoredTable}/index/listed"]
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource:
                  [!GetAtt UrgentQueue.Arn, !GetAtt HighQueue.Arn, !GetAtt NormalQueue.Arn, !GetAtt LowQueue.Arn]
              - {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt ReceiptsQueue.Arn}
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref ExpoAccessToken
                  - !If [HasApns, !Ref ApnsKey, !Ref AWS::NoValue]
                  - !If [HasFcm, !Ref FcmServiceAccount, !Ref AWS::NoValue]

  ReceiptsFunction:
    Type: AWS::Serverless::Function
    Condition: HasReminders
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-receipts
      Description: Receipts and the retiring of tokens
      CodeUri: functions/receipts
      Role: !GetAtt ReceiptsRole.Arn
      Timeout: 60
      RecursiveLoop: Allow # It queues its own retries, which Lambda would stop as a loop after 16.
      Environment:
        Variables:
          TASAN_EXPO_URL: !Ref ExpoUrl
          TASAN_EXPO_TOKEN_SECRET: !Ref ExpoAccessToken
          TASAN_RECEIPT_DELAY: !Ref ReceiptDelay
      Events:
        Receipts:
          Type: SQS
          Properties:
            Queue: !GetAtt ReceiptsQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 2}

  ReceiptsRole:
    Type: AWS::IAM::Role
    Condition: HasReminders
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs, !If [HasEvents, !Ref QueueEvents, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem]
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt ReceiptsQueue.Arn
              - {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt ReceiptsQueue.Arn}
              - {Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref ExpoAccessToken}

  # ---- Teams ----

  ClientState:
    Type: AWS::SecretsManager::Secret
    Condition: HasTeams
    Properties:
      Description: Proves that a notification comes from our own subscription
      GenerateSecretString: {PasswordLength: 48, ExcludePunctuation: true}

  GraphClientSecret:
    Type: AWS::SecretsManager::Secret
    Condition: HasTeams
    Properties: {Description: The client secret of the Entra app, SecretString: unset}

  TeamsQueue:
    Type: AWS::SQS::Queue
    Condition: HasTeams
    Properties:
      QueueName: !Sub ${AWS::StackName}-teams.fifo
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      SqsManagedSseEnabled: true
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt TeamsDeadLetters.Arn, maxReceiveCount: 240}

  TeamsWakeQueue:
    Type: AWS::SQS::Queue
    Condition: HasTeams
    Properties:
      QueueName: !Sub ${AWS::StackName}-teams-wake
      SqsManagedSseEnabled: true
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 240}

  TeamsDeadLetters:
    Type: AWS::SQS::Queue
    Condition: HasTeams
    Properties:
      QueueName: !Sub ${AWS::StackName}-teams-dead.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # No function reads it. `tasan verify` tries an expired receipt here.
  ProbeQueue:
    Type: AWS::SQS::Queue
    Condition: HasTeams
    Properties:
      QueueName: !Sub ${AWS::StackName}-probe.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 60

  TeamsReceiveFunction:
    Type: AWS::Serverless::Function
    Condition: HasTeams
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-teams-receive
      Description: Takes Graph's notifications onto the queue
      CodeUri: functions/teams-receive
      Role: !GetAtt TeamsReceiveRole.Arn
      Timeout: 10
      Environment:
        Variables:
          TASAN_LOGIN_URL: !Ref LoginUrl
          TASAN_GRAPH_TENANT_ID: !Ref GraphTenantId
          TASAN_GRAPH_CLIENT_ID: !Ref GraphClientId
          TASAN_CLIENT_STATE_SECRET: !Ref ClientState
      Events:
        Webhooks: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: POST, Path: "/webhooks/{endpoint}"}}

  TeamsReceiveRole:
    Type: AWS::IAM::Role
    Condition: HasTeams
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt TeamsQueue.Arn}
              - {Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref ClientState}
              - Effect: Allow # For the key that decrypts notifications.
                Action: dynamodb:GetItem
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
                Condition: {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": [teams-control]}}

  TeamsReconcileFunction:
    Type: AWS::Serverless::Function
    Condition: HasTeams
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-teams-reconcile
      Description: Brings teams back to the policy
      CodeUri: functions/teams-reconcile
      Role: !GetAtt TeamsReconcileRole.Arn
      Timeout: 60
      RecursiveLoop: Allow # It queues its own retries, which Lambda would stop as a loop after 16.
      Environment:
        Variables:
          TASAN_GRAPH_URL: !Ref GraphUrl
          TASAN_LOGIN_URL: !Ref LoginUrl
          TASAN_GRAPH_TENANT_ID: !Ref GraphTenantId
          TASAN_GRAPH_CLIENT_ID: !Ref GraphClientId
          TASAN_GRAPH_RATE: !Ref GraphRate
          TASAN_GRAPH_SECRET: !Ref GraphClientSecret
          TASAN_CLIENT_STATE_SECRET: !Ref ClientState
          TASAN_PUBLIC_URL: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
      Events:
        Teams:
          Type: SQS
          Properties:
            Queue: !GetAtt TeamsQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref TeamsConcurrency}
        Wake:
          Type: SQS
          Properties:
            Queue: !GetAtt TeamsWakeQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]

  TeamsReconcileRole:
    Type: AWS::IAM::Role
    Condition: HasTeams
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs, !If [HasEvents, !Ref QueueEvents, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:BatchWriteItem]
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If [HasOwnTable, !Sub "${Table.Arn}/index/listed", !Sub "${RestoredTable}/index/listed"]
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt TeamsQueue.Arn, !GetAtt TeamsWakeQueue.Arn]
              - {Effect: Allow, Action: sqs:ChangeMessageVisibility, Resource: !GetAtt TeamsQueue.Arn}
              - Effect: Allow
                Action: sqs:SendMessage
                Resource:
                  - !GetAtt TeamsQueue.Arn
                  - !GetAtt TeamsWakeQueue.Arn
                  - !If [HasReminders, !GetAtt NormalQueue.Arn, !Ref AWS::NoValue]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref GraphClientSecret, !Ref ClientState]

  TeamsSyncFunction:
    Type: AWS::Serverless::Function
    Condition: HasTeams
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-teams-sync
      Description: Starts the daily sync and the upkeep of subscriptions
      CodeUri: functions/teams-sync
      Role: !GetAtt TeamsSyncRole.Arn
      Timeout: 30
      EventInvokeConfig:
        DestinationConfig: {OnFailure: {Type: SQS, Destination: !GetAtt FailedSchedules.Arn}}
      Events:
        Upkeep:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-upkeep
            GroupName: !Ref Schedules
            ScheduleExpression: rate(15 minutes)
            Input: '{"v":1,"message":"upkeep"}'
            RoleArn: !GetAtt SchedulerRole.Arn
        DailySync:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-daily-sync
            GroupName: !Ref Schedules
            ScheduleExpression: rate(1 day)
            Input: '{"v":1,"message":"daily_sync"}'
            RoleArn: !GetAtt SchedulerRole.Arn

  TeamsSyncRole:
    Type: AWS::IAM::Role
    Condition: HasTeams
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt TeamsQueue.Arn, !GetAtt FailedSchedules.Arn]

  TeamsApiFunction:
    Type: AWS::Serverless::Function
    Condition: HasTeams
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-teams-api
      Description: Policy, status and manual syncs
      CodeUri: functions/teams-api
      Role: !GetAtt TeamsApiRole.Arn
      Timeout: 29
      Environment:
        Variables:
          TASAN_API_KEYS_SECRET: !Ref ApiKeys
          TASAN_PROBE_QUEUE: !Ref ProbeQueue
      Events:
        List: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: ANY, Path: "/v1/teams"}}
        Teams: {Type: HttpApi, Properties: {ApiId: !Ref Api, Method: ANY, Path: "/v1/teams/{proxy+}"}}
        # Takes what no other route does: the console, when this half is alone.
        Default: {Type: HttpApi, Properties: {ApiId: !Ref Api}}

  TeamsApiRole:
    Type: AWS::IAM::Role
    Condition: HasTeams
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs, !If [HasEvents, !Ref QueueEvents, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem,
                   dynamodb:BatchWriteItem]
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If [HasOwnTable, !Sub "${Table.Arn}/index/listed", !Sub "${RestoredTable}/index/listed"]
              - Effect: Allow
                Action: [sqs:GetQueueAttributes, sqs:SendMessage]
                Resource: [!GetAtt TeamsQueue.Arn, !GetAtt TeamsWakeQueue.Arn]
              - Effect: Allow
                Action: [sqs:GetQueueAttributes, sqs:StartMessageMoveTask, sqs:ReceiveMessage, sqs:DeleteMessage]
                Resource: [!GetAtt TeamsDeadLetters.Arn, !GetAtt DeadLetters.Arn]
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:ReceiveMessage, sqs:ChangeMessageVisibility, sqs:DeleteMessage]
                Resource: !GetAtt ProbeQueue.Arn
              - {Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref ApiKeys}

  # ---- Events ----

  EventsQueue:
    Type: AWS::SQS::Queue
    Condition: HasEvents
    Properties:
      QueueName: !Sub ${AWS::StackName}-events
      SqsManagedSseEnabled: true
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 240}

  EventsSlowQueue:
    Type: AWS::SQS::Queue
    Condition: HasEvents
    Properties:
      QueueName: !Sub ${AWS::StackName}-events-slow
      SqsManagedSseEnabled: true
      VisibilityTimeout: 90
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 240}

  QueueEvents:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasEvents
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sqs:SendMessage, Resource: [!GetAtt EventsQueue.Arn, !GetAtt EventsSlowQueue.Arn]}

  EventsFunction:
    Type: AWS::Serverless::Function
    Condition: HasEvents
    Metadata: {BuildMethod: rust-cargolambda}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-events
      Description: Sends events to their endpoints
      CodeUri: functions/events
      Role: !GetAtt EventsRole.Arn
      Timeout: 60
      RecursiveLoop: Allow # It queues its own retries, which Lambda would stop as a loop after 16.
      Events:
        Prompt:
          Type: SQS
          Properties:
            Queue: !GetAtt EventsQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref EventsConcurrency}
        Slow:
          Type: SQS
          Properties:
            Queue: !GetAtt EventsSlowQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref EventsConcurrency}

  EventsRole:
    Type: AWS::IAM::Role
    Condition: HasEvents
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      ManagedPolicyArns: [!Ref WriteLogs, !Ref QueueEvents]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:BatchWriteItem,
                   dynamodb:PartiQLUpdate]
                Resource: !If [HasOwnTable, !GetAtt Table.Arn, !Ref RestoredTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If [HasOwnTable, !Sub "${Table.Arn}/index/listed", !Sub "${RestoredTable}/index/listed"]
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt EventsQueue.Arn, !GetAtt EventsSlowQueue.Arn]

  # ---- Alarms and the dashboard. docs/alarms.md says what to do for each. ----

  Alarms:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref Alarms, Protocol: email, Endpoint: !Ref AlarmEmail}

  LateAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: More than 1% of reminders went out over five minutes late
      Namespace: tasan
      MetricName: Lateness
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      ExtendedStatistic: p99
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300000
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  MissedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: A reminder could not go out within its lateness limit
      Namespace: tasan
      MetricName: Missed
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  FailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: A provider refused a push for good
      Namespace: tasan
      MetricName: Failed
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  UnknownAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: A push may or may not have arrived
      Namespace: tasan
      MetricName: Unknown
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WordingAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: A template failed, and the generic text was sent
      Namespace: tasan
      MetricName: WordingFailed
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ExpoOutageAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: Expo has failed in three of five minutes
      Namespace: tasan
      MetricName: ExpoOutage
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ApnsOutageAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasApns
    Properties:
      AlarmDescription: APNs has failed in three of five minutes
      Namespace: tasan
      MetricName: ApnsOutage
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  FcmOutageAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasFcm
    Properties:
      AlarmDescription: FCM has failed in three of five minutes
      Namespace: tasan
      MetricName: FcmOutage
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  # The age of a queue leaves out messages that keep failing, so it shows neither of these.
  DispatchFaultsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: Dispatch has handed work back in three of five minutes
      Namespace: tasan
      MetricName: DispatchFaults
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  DispatchErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: Dispatch has crashed or timed out in three of five minutes
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref DispatchFunction}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  # Without FILL, CloudWatch looks further back for a last heartbeat, and alarms later.
  UrgentHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: No heartbeat has come through the urgent queue for eight minutes
      Metrics:
        - Id: beats
          ReturnData: false
          MetricStat:
            Metric: {Namespace: tasan, MetricName: HeartbeatUrgent, Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]}
            Period: 60
            Stat: Sum
        - {Id: filled, Expression: "FILL(beats, 0)"}
      EvaluationPeriods: 8
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alarms]

  HighHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: No heartbeat has come through the high queue for eight minutes
      Metrics:
        - Id: beats
          ReturnData: false
          MetricStat:
            Metric: {Namespace: tasan, MetricName: HeartbeatHigh, Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]}
            Period: 60
            Stat: Sum
        - {Id: filled, Expression: "FILL(beats, 0)"}
      EvaluationPeriods: 8
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alarms]

  NormalHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: No heartbeat has come through the normal queue for eight minutes
      Metrics:
        - Id: beats
          ReturnData: false
          MetricStat:
            Metric: {Namespace: tasan, MetricName: HeartbeatNormal, Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]}
            Period: 60
            Stat: Sum
        - {Id: filled, Expression: "FILL(beats, 0)"}
      EvaluationPeriods: 8
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alarms]

  LowHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: No heartbeat has come through the low queue for eight minutes
      Metrics:
        - Id: beats
          ReturnData: false
          MetricStat:
            Metric: {Namespace: tasan, MetricName: HeartbeatLow, Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]}
            Period: 60
            Stat: Sum
        - {Id: filled, Expression: "FILL(beats, 0)"}
      EvaluationPeriods: 8
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alarms]

  ExpoCredentialsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: Expo, Apple or Google refused the push credentials
      Namespace: tasan
      MetricName: RefusedCredentials
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SendingStalledAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasReminders
    Properties:
      AlarmDescription: Reminders are waiting and nothing takes them
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt NormalQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 1200
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  GraphCredentialsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasEntraApp
    Properties:
      AlarmDescription: Microsoft refused the credentials of the Entra app
      Namespace: tasan
      MetricName: GraphCredentialsRefused
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SubscriptionAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasEntraApp
    Properties:
      AlarmDescription: A Graph subscription has lapsed and could not be made again
      Namespace: tasan
      MetricName: TeamsSubscriptionsLapsed
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  BrakeAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasTeams
    Properties:
      AlarmDescription: The brake has stopped the removal of apps
      Namespace: tasan
      MetricName: TeamsBrake
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  TeamsStalledAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasTeams
    Properties:
      AlarmDescription: Notifications have waited for over 15 minutes
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt TeamsQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 900
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  EndpointAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasEvents
    Properties:
      AlarmDescription: An endpoint has failed to take an event for some minutes
      Namespace: tasan
      MetricName: EventsFailing
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 3600 # The longest wait between attempts, so that the alarm lasts as long as the failure.
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message failed for six hours
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  TeamsDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasTeams
    Properties:
      AlarmDescription: A message about a team failed for six hours
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt TeamsDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  FailedSchedulesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A scheduled run failed three times
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FailedSchedules.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: More than 5% of API requests failed for ten minutes
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Average
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0.05
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Deliveries", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["tasan", "Success", "Stack", "${AWS::StackName}"],
              ["tasan", "Skipped", "Stack", "${AWS::StackName}"],
              ["tasan", "Missed", "Stack", "${AWS::StackName}"],
              ["tasan", "Failed", "Stack", "${AWS::StackName}"],
              ["tasan", "NoDevice", "Stack", "${AWS::StackName}"],
              ["tasan", "Unknown", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Faults in sending", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["tasan", "ExpoOutage", "Stack", "${AWS::StackName}"],
              ["tasan", "ApnsOutage", "Stack", "${AWS::StackName}"],
              ["tasan", "FcmOutage", "Stack", "${AWS::StackName}"],
              ["tasan", "DispatchFaults", "Stack", "${AWS::StackName}"],
              ["tasan", "WordingFailed", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Lateness, 99th percentile", "region": "${AWS::Region}", "stat": "p99", "metrics": [
              ["tasan", "Lateness", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Tokens and credentials", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["tasan", "RetiredTokens", "Stack", "${AWS::StackName}"],
              ["tasan", "RefusedCredentials", "Stack", "${AWS::StackName}"],
              ["tasan", "GraphCredentialsRefused", "Stack", "${AWS::StackName}"],
              ["tasan", "TeamsClientStateRejected", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Teams", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["tasan", "TeamsDrift", "Stack", "${AWS::StackName}"],
              ["tasan", "TeamsChanges", "Stack", "${AWS::StackName}"],
              ["tasan", "TeamsBlocked", "Stack", "${AWS::StackName}"],
              ["tasan", "GraphThrottled", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Age of the oldest message", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${AWS::StackName}-urgent"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${AWS::StackName}-high"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${AWS::StackName}-normal"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${AWS::StackName}-low"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${AWS::StackName}-teams.fifo"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${AWS::StackName}-dead"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${AWS::StackName}-teams-dead.fifo"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${AWS::StackName}-failed-schedules"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-schedule"],
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-dispatch"],
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-receipts"],
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-teams-reconcile"],
              ["AWS/Lambda", "Errors", "FunctionName", "${AWS::StackName}-teams-sync"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "API", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${Api}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Api}"]]}}
        ]}

Outputs:
  Url:
    Description: TASAN_URL
    Value: !If [HasDomain, !Sub "https://${Domain}", !Sub "https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}"]
  DomainTarget: {Condition: HasDomain, Description: Point DomainName here, Value: !GetAtt Domain.RegionalDomainName}
  ApiKeysSecret: {Description: Holds TASAN_API_KEY under "admin", Value: !Ref ApiKeys}
  ExpoTokenSecret: {Condition: HasReminders, Description: Takes Expo's access token, Value: !Ref ExpoAccessToken}
  ApnsKeySecret: {Condition: HasApns, Description: Takes the APNs key, Value: !Ref ApnsKey}
  FcmAccountSecret: {Condition: HasFcm, Description: Takes the Firebase key file, Value: !Ref FcmServiceAccount}
  GraphSecret: {Condition: HasTeams, Description: Takes the Entra app's client secret, Value: !Ref GraphClientSecret}
  TableName:
    Description: The table in use, which outlives the stack
    Value: !If [HasOwnTable, !Ref Table, !Select [1, !Split [/, !Sub "${RestoredTable}/"]]]
  LogGroup: {Description: The logs of all functions, Value: !Ref Logs}
  AlarmTopic: {Description: Subscribe a pager here, Value: !Ref Alarms}
  DashboardName: {Description: In CloudWatch, Value: !Ref Dashboard}
