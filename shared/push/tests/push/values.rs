use serde_json::json;
use tasan_push::{Layout, Provider, Provider::*, Token, TokenError, check_app};

use crate::pushes;

#[test]
fn tokens_are_accepted_in_each_shape() {
    for (provider, text) in [
        (Expo, "ExponentPushToken[a-B_1]".into()),
        (Expo, "ExpoPushToken[x]".into()),
        (Expo, "F5741A13-BCDA-434B-A316-5DC0E6FFA94Z".into()),
        (Apns, "5f".repeat(32)),
        (Apns, "5f".repeat(80)),
        (Fcm, format!("dQw4_-:APA91b{}", "x".repeat(130))),
    ] {
        let token = Token::parse(provider, &format!(" {text}\n")).unwrap();
        assert_eq!((token.expose(), json!(token)), (text.as_str(), json!(text)));
    }
    assert_eq!(Token::parse(Apns, &"5F".repeat(32)), Token::parse(Apns, &"5f".repeat(32)));
}

#[test]
fn other_tokens_are_refused_by_kind_and_never_echoed() {
    let other = |expected, looks_like| TokenError::OtherProvider { expected, looks_like };
    let fcm_token = format!("dQw4:APA91b{}", "x".repeat(130));
    for (provider, text, error) in [
        (Expo, "5f".repeat(32), other(Expo, Apns)),
        (Expo, fcm_token.clone(), other(Expo, Fcm)),
        (Apns, fcm_token, other(Apns, Fcm)),
        (Fcm, "5f".repeat(32), other(Fcm, Apns)),
        (Fcm, "ExpoPushToken[x]".into(), other(Fcm, Expo)),
        (Expo, format!("ExpoPushToken[{}]", "x".repeat(300)), TokenError::TooLong(Expo)),
        (Expo, "ExponentPushToken[]".into(), TokenError::Malformed(Expo)),
        (Expo, "ExponentPushToken[a],ExponentPushToken[b]".into(), TokenError::Malformed(Expo)),
        (Apns, "<5f5f5f5f 5f5f5f5f>".into(), TokenError::Malformed(Apns)),
        (Apns, "5f5f/../5f".into(), TokenError::Malformed(Apns)),
        (Fcm, "two words".into(), TokenError::Malformed(Fcm)),
    ] {
        assert_eq!(Token::parse(provider, &text), Err(error));
        assert!(!error.to_string().contains(&text));
    }
}

#[test]
fn a_bundle_id_holds_nothing_that_could_break_a_header() {
    assert_eq!(check_app("com.example.My-App2"), Ok(()));
    for bad in ["", "com..app", "com.example app", "com.app\r\nx: y", "côm.app", &"a".repeat(156)] {
        assert!(check_app(bad).is_err(), "{bad}");
    }
}

#[test]
fn android_carries_the_text_twice_and_the_data_escaped() {
    let growth = |provider: Provider, layout| {
        let mut push = pushes(provider, 1).remove(0);
        push.to.layout = layout;
        let before = push.payload_bytes();
        push.body.push('x');
        let with_text = push.payload_bytes();
        push.data["url"] = json!("/doses\"");
        (with_text - before, push.payload_bytes() - with_text)
    };
    assert_eq!([Expo, Fcm, Apns].map(|provider| growth(provider, Layout::Expo)), [(2, 4), (2, 4), (1, 2)]);
    assert_eq!([Fcm, Apns].map(|provider| growth(provider, Layout::Plain)), [(1, 2), (1, 2)]);
}

#[test]
fn debug_output_holds_no_token_or_text() {
    let shown = format!("{:?}", pushes(Expo, 1));
    assert!(!["phone0", "Insulin", "Eight", "doses"].iter().any(|secret| shown.contains(secret)), "{shown}");
}
