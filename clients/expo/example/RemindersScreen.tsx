import { useCallback, useEffect, useState } from "react";
import { Button, Linking, Text, View } from "react-native";

import { type Adherence, type components, createTasan, type Inbox, type Session, type Status } from "../src";

const tasan = createTasan({
  url: "https://reminders.example.com",
  channels: { medication: { name: "Medication", sound: "bell.wav" } },
});

export function RemindersScreen({ session, onSignedOut }: { session: Session; onSignedOut: () => void }) {
  const [status, setStatus] = useState<Status>();
  const [upcoming, setUpcoming] = useState<components["schemas"]["Listing_Upcoming"]["items"]>([]);
  const [unread, setUnread] = useState<Inbox["items"]>([]);
  const [adherence, setAdherence] = useState<Adherence[]>([]);
  const [problem, setProblem] = useState<string>();
  const { user } = session;

  /** Does something, and then shows what was sent, what is coming and how it has gone. */
  const act = useCallback(
    (action: Promise<unknown>) => {
      action
        .then(() =>
          Promise.all([
            tasan.api.GET("/v1/users/{user}/upcoming", { params: { path: { user }, query: { limit: 5 } } }),
            tasan.inbox({ unread: true }),
            tasan.adherence(),
          ]),
        )
        .then(([{ data }, inbox, doses]) => {
          setUnread(inbox.items);
          setAdherence(doses);
          setUpcoming(data?.items ?? []);
          setProblem(undefined);
        })
        .catch((error: unknown) => {
          setProblem(String(error));
        });
    },
    [user],
  );

  useEffect(() => {
    act(tasan.signIn(session).then(setStatus));
  }, [act, session]);

  const addReminder = () =>
    tasan.api.PUT("/v1/users/{user}/reminders/{id}", {
      params: { path: { user, id: "vitamin-d" } },
      body: { category: "medication", schedule: { times: ["09:00"] }, title: "Vitamin D", body: "With breakfast" },
    });

  return (
    <View>
      {status === "denied" && <Button title="Allow notifications" onPress={() => void Linking.openSettings()} />}
      {problem && <Text accessibilityRole="alert">{problem}</Text>}
      {unread.map(({ delivery, title }) => (
        <Button
          key={delivery}
          title={`Done: ${title}`}
          onPress={() => {
            act(tasan.done(delivery));
          }}
        />
      ))}
      {adherence.map(({ reminder, done, due }) => (
        <View key={reminder}>
          <Text>{`${reminder}: ${String(done)} of ${String(due)} taken`}</Text>
          <Button
            title="Log an extra dose"
            onPress={() => {
              act(tasan.log(reminder));
            }}
          />
        </View>
      ))}
      {upcoming.map(({ delivery, reminder, local, suppressed_by }) => (
        <View key={delivery}>
          <Text>{`${reminder}, ${local}`}</Text>
          <Button
            title={suppressed_by === "already_done" ? "Undo" : "Taken"}
            onPress={() => {
              act(suppressed_by === "already_done" ? tasan.undo(delivery) : tasan.done(delivery));
            }}
          />
        </View>
      ))}
      <Button
        title="Remind me at nine"
        onPress={() => {
          act(addReminder());
        }}
      />
      <Button title="Sign out" onPress={() => void tasan.signOut().finally(onSignedOut)} />
    </View>
  );
}
