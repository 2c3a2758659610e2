//! An undo, as a chain of small steps on the FIFO queue. Like a sync, it queues a few teams at a time and stores where
//! it is. What is written is decided in each team's own run.

use std::collections::BTreeSet;

use tasan_platform::Result;

use crate::{
    Teams,
    message::Message,
    model::{Cause, Look, Undo, UndoOrder},
    sync::STALL,
};

const CHANGES_PER_STEP: usize = 1000;

impl Teams {
    pub(crate) async fn advance_undos(&self, orders: &[UndoOrder]) -> Result<()> {
        for order in orders {
            let version = match order {
                UndoOrder::Start(request) => request.version,
                UndoOrder::Continue { version, .. } => *version,
            };
            let stored = self.store.undo(version).await?;
            let mut undo = match (order, stored.as_ref().map(|stored| &stored.value)) {
                (UndoOrder::Start(request), Some(current)) if current.request == *request => continue,
                (UndoOrder::Start(request), current) => Undo::begin(request.clone(), current.map_or(0, |it| it.step)),
                (UndoOrder::Continue { step, .. }, Some(current)) if *step >= current.step => current.clone(),
                (UndoOrder::Continue { .. }, _) => continue,
            };
            if undo.progress.finished_at.is_none() {
                self.take_undo_step(&mut undo).await?;
                self.store.replace_undo(&undo, stored.as_ref()).await?;
            }
        }
        Ok(())
    }

    async fn take_undo_step(&self, undo: &mut Undo) -> Result<()> {
        let ((window, interval), now, before) = (self.feeding_pace(), self.now(), undo.waiting.len());
        let mut timings = self.store.timings(&undo.waiting).await?.into_iter();
        undo.waiting.retain(|_| timings.next().is_some_and(|timing| !timing.is_done_with_undo(&undo.request)));
        if undo.waiting.len() == before && undo.moved_at + STALL <= now {
            undo.waiting.clear();
        }
        if undo.waiting.len() < before || before == 0 {
            undo.moved_at = now;
        }
        undo.progress.done += before - undo.waiting.len();
        if undo.listed.len() < window {
            self.find_changed_teams(undo).await?;
        }

        let room = window.saturating_sub(undo.waiting.len()).min(undo.listed.len());
        let look = |team| Message::Team(Look { team, at: undo.request.at, cause: Cause::Undo(undo.request.clone()) });
        self.enqueue(undo.listed[..room].iter().cloned().map(look).collect()).await?;
        undo.waiting.extend(undo.listed.drain(..room));
        undo.step += 1;
        if undo.position.is_none() && undo.waiting.is_empty() {
            undo.progress.finished_at = Some(now);
            return Ok(());
        }
        let next = UndoOrder::Continue { version: undo.request.version, step: undo.step };
        self.enqueue_at(vec![(self.now() + interval, Message::Undo(next))]).await
    }

    async fn find_changed_teams(&self, undo: &mut Undo) -> Result<()> {
        let Some(position) = &undo.position else { return Ok(()) };
        let (changes, next) =
            self.store.changes(undo.request.span, CHANGES_PER_STEP, Some(position), self.now()).await?;
        let own = changes.into_iter().filter(|change| change.may_be_work_of(undo.request.version));
        let mut teams = Vec::from_iter(BTreeSet::from_iter(own.map(|change| change.team)));
        teams.retain(|team| !undo.listed.contains(team) && !undo.waiting.contains(team));
        let mut timings = self.store.timings(&teams).await?.into_iter();
        teams.retain(|_| timings.next().is_some_and(|timing| !timing.has_seen(&undo.request)));
        undo.progress.found += teams.len();
        undo.listed.extend(teams);
        undo.position = next;
        Ok(())
    }
}
