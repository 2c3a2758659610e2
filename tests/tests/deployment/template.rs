use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};
use tasan_local::{
    Access, Function, Mapping, Resource,
    topology::{BATCH_SIZE, table_definition},
};
use tasan_platform::{Queue, Recurring, Secret};
use tasan_tests::template::{TEMPLATE, arn, function, grants, properties, provides, queue_id, settled};

/// The properties of a function's events of one type.
pub fn events(of: Function, kind: &str) -> Vec<&'static Value> {
    let events = function(of)["Events"].as_object().unwrap().values();
    events.filter(|event| event["Type"] == kind).map(|event| &event["Properties"]).collect()
}

fn resources(kind: &str) -> Vec<&'static Value> {
    let all = TEMPLATE["Resources"].as_object().unwrap().values();
    all.filter(|resource| resource["Type"] == kind).map(|resource| &resource["Properties"]).collect()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The text of every Rust file under a folder.
fn sources(folder: &Path) -> String {
    let read = |path: &Path| match path.extension() {
        None if path.is_dir() => sources(path),
        Some(extension) if extension == "rs" => fs::read_to_string(path).unwrap(),
        _ => String::new(),
    };
    fs::read_dir(folder).unwrap().map(|entry| read(&entry.unwrap().path())).collect()
}

fn production_code() -> String {
    ["events", "platform", "reminders", "teams"]
        .map(|name| sources(&root().join("shared").join(name).join("src")))
        .concat()
}

#[test]
fn the_local_table_is_the_templates() {
    let local = table_definition();
    for property in ["BillingMode", "AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes"] {
        assert_eq!(properties("Table")[property], local[property], "{property}");
    }
}

#[test]
fn the_local_functions_are_the_templates() {
    assert_eq!(resources("AWS::Serverless::Function").len(), Function::ALL.len());
    assert_eq!(fs::read_dir(root().join("functions")).unwrap().count(), Function::ALL.len());
    for each in Function::ALL {
        assert_eq!(function(each)["CodeUri"], format!("functions/{}", each.name()));
        assert_eq!(function(each)["Timeout"], each.timeout().as_secs(), "{each:?}");
    }
}

#[test]
fn the_local_queues_are_read_as_the_templates_are() {
    assert_eq!(Function::ALL.iter().flat_map(|&each| events(each, "SQS")).count(), Queue::ALL.len());
    for queue in Queue::ALL {
        let (local, id) = (Mapping::of(queue), queue_id(queue));
        let declared = properties(&id);
        assert_eq!(declared["QueueName"]["!Sub"], format!("${{AWS::StackName}}-{}", local.name));
        assert_eq!(declared["FifoQueue"] == true, local.is_fifo(), "{id}");
        assert_eq!(declared["VisibilityTimeout"], local.visibility.as_secs(), "{id}");
        assert_eq!(declared["RedrivePolicy"]["maxReceiveCount"], local.max_receives, "{id}");
        assert!(local.visibility > local.function.timeout(), "{id} would repeat a batch that is still running");

        let mapping = events(local.function, "SQS").into_iter().find(|event| event["Queue"] == arn(&id)).expect(&id);
        assert_eq!(mapping["BatchSize"], BATCH_SIZE, "{id}");
        assert_eq!(mapping["FunctionResponseTypes"], json!(["ReportBatchItemFailures"]), "{id}");
        assert_eq!(mapping.get("MaximumBatchingWindowInSeconds"), None, "{id}");
        assert_eq!(*settled(&mapping["ScalingConfig"]["MaximumConcurrency"]), json!(local.max_concurrency), "{id}");
        assert_eq!(function(local.function)["RecursiveLoop"], "Allow", "{id}");
        for action in ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"] {
            assert!(grants(local.function).contains(&(action, &arn(&id))), "{action} on {id}");
        }
    }
}

#[test]
fn the_recurring_schedules_are_the_templates() {
    let halves: [(_, &[Recurring]); 2] =
        [(Function::Schedule, &tasan_reminders::RECURRING), (Function::TeamsSync, &tasan_teams::RECURRING)];
    for (each, recurring) in halves {
        let rate = |minutes| if minutes == 24 * 60 { "rate(1 day)".into() } else { format!("rate({minutes} minutes)") };
        let local: BTreeSet<_> = recurring.iter().map(|it| (rate(it.every_minutes), it.input)).collect();
        let schedule =
            |event: &'static Value| Some((event["ScheduleExpression"].as_str()?.to_owned(), event["Input"].as_str()?));
        assert_eq!(events(each, "ScheduleV2").into_iter().filter_map(schedule).collect::<BTreeSet<_>>(), local);
    }
}

#[test]
fn every_name_holds_the_stacks_so_that_two_stacks_fit_in_one_account() {
    const LONGEST_STACK_NAME: usize = 48;
    let schedules = Function::ALL.into_iter().flat_map(|each| events(each, "ScheduleV2"));
    let names = (schedules.map(|schedule| (&schedule["Name"], 64)))
        .chain(Function::ALL.map(|each| (&function(each)["FunctionName"], 64)))
        .chain(resources("AWS::SQS::Queue").into_iter().map(|queue| (&queue["QueueName"], 80)));
    for (name, limit) in names {
        let ending = name["!Sub"].as_str().and_then(|name| name.strip_prefix("${AWS::StackName}"));
        assert!(ending.is_some_and(|ending| LONGEST_STACK_NAME + ending.len() <= limit), "{name}");
    }
}

#[test]
fn a_stack_without_an_entra_app_raises_no_alarm_about_graph() {
    use tasan_teams::metric::{CREDENTIALS_REFUSED, SUBSCRIPTIONS_LAPSED};
    for metric in [CREDENTIALS_REFUSED, SUBSCRIPTIONS_LAPSED] {
        let mut all = TEMPLATE["Resources"].as_object().unwrap().values();
        let alarm = all.find(|resource| resource["Properties"]["MetricName"] == metric).unwrap();
        let condition = &TEMPLATE["Conditions"][alarm["Condition"].as_str().unwrap()];
        assert!(condition.to_string().contains("GraphClientId"), "{metric}");
    }
}

#[test]
fn no_role_has_a_wildcard_action_or_resource() {
    for (action, resource) in Function::ALL.into_iter().flat_map(grants) {
        // IAM has no narrower resource for it.
        if action == "lambda:GetAccountSettings" {
            continue;
        }
        assert!(!action.contains('*') && action != "dynamodb:Scan" && resource.is_object(), "{action} on {resource}");
    }
}

/// Every test on `TestApp` ends with this check of what its functions did.
#[test]
fn the_check_of_permissions_refuses_what_a_role_lacks() {
    let provided = |action: &str, resource| {
        provides(&Access { function: Function::TeamsReceive, action: action.into(), resource })
    };
    assert!(provided("sqs:SendMessage", Resource::Queue(Queue::Teams)));
    assert!(!provided("sqs:SendMessage", Resource::Queue(Queue::Urgent)));
    assert!(!provided("dynamodb:PutItem", Resource::Table));
    assert!(!provided("secretsmanager:GetSecretValue", Resource::Secret(Secret::ApiKeys)));
}

#[test]
fn the_template_sets_exactly_the_variables_that_the_code_reads() {
    let code = production_code();
    let read: BTreeSet<_> = code.split('"').filter(|text| text.starts_with("TASAN_") && !text.contains(' ')).collect();
    let scopes = Function::ALL.map(function).into_iter().chain([&TEMPLATE["Globals"]["Function"]]);
    let variables = scopes.filter_map(|scope| scope["Environment"]["Variables"].as_object());
    assert_eq!(variables.flat_map(|variables| variables.keys().map(String::as_str)).collect::<BTreeSet<_>>(), read);
}

#[test]
fn alarms_and_charts_watch_metrics_that_the_code_names() {
    let dashboard: Value =
        serde_json::from_str(properties("Dashboard")["DashboardBody"]["!Sub"].as_str().unwrap()).unwrap();
    let lines = dashboard["widgets"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|widget| widget["properties"]["metrics"].as_array().unwrap());
    let charted = lines.map(|line| (&line[0], &line[1]));
    let alarmed = resources("AWS::CloudWatch::Alarm").into_iter().map(|alarm| {
        let metric = alarm["Metrics"].get(0).map_or(alarm, |first| &first["MetricStat"]["Metric"]);
        (&metric["Namespace"], &metric["MetricName"])
    });
    let ours: Vec<_> =
        charted.chain(alarmed).filter(|(space, _)| *space == tasan_platform::metrics::NAMESPACE).collect();
    let code = production_code();
    assert!(!ours.is_empty());
    for (_, name) in ours {
        assert!(code.contains(&name.to_string()), "nothing writes {name}");
    }
}

#[test]
fn a_queue_that_loses_its_heartbeat_alarms_within_ten_minutes_and_a_late_sweep_does_not() {
    let sweep = u64::from(tasan_reminders::RECURRING.iter().map(|it| it.every_minutes).min().unwrap());
    for lane in tasan_reminders::domain::Lane::ALL {
        let alarm = properties(&format!("{lane:?}HeartbeatAlarm"));
        let beats = &alarm["Metrics"][0]["MetricStat"];
        assert_eq!(beats["Metric"]["MetricName"], format!("Heartbeat{lane:?}"));
        let minutes = beats["Period"].as_u64().unwrap() * alarm["EvaluationPeriods"].as_u64().unwrap() / 60;
        assert!(sweep + 1 < minutes && minutes < 10 && alarm["TreatMissingData"] == "breaching", "{lane:?}");
    }
}

#[test]
fn every_use_of_the_table_follows_a_restore() {
    let uses = include_str!("../../../template.yaml").lines().filter(|line| !line.trim_start().starts_with('#'));
    for line in uses.filter(|line| line.contains("!Ref Table") || line.contains("Table.Arn")) {
        assert!(line.contains("!If [HasOwnTable,") && line.contains("RestoredTable"), "{line}");
    }
}

#[test]
fn every_alarm_is_explained_in_the_docs() {
    let page = fs::read_to_string(root().join("docs/alarms.md")).unwrap();
    for name in TEMPLATE["Resources"].as_object().unwrap().keys().filter(|name| name.ends_with("Alarm")) {
        assert!(page.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn the_gateways_default_limits_fit_the_smallest_quota_of_any_region() {
    let limit = |name: &str| settled(&properties("Api")["DefaultRouteSettings"][name]).as_u64().unwrap();
    assert!(limit("ThrottlingRateLimit") <= 2500 && limit("ThrottlingBurstLimit") <= 1250);
}
