//! A model whose every call goes into the ledger, and fits under the daily cap.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once};
use std::time::Duration;

use windlass_core::{Fault, ModelError, ModelInfo, Money, Price, Reply, Usage, tokens};
use windlass_runtime::{Delta, Model, Progress, Request, async_trait};

use super::ledger::{Charge, Ledger, Reservation};
use crate::Settings;

/// With less output than this paid for, the day's money counts as spent.
const LEAST_OUTPUT: u64 = 256;
/// With less than this, a call waits for what the calls in flight leave of their reservations.
const AMPLE_OUTPUT: u64 = 8192;
const WAIT: Duration = Duration::from_millis(100);

tokio::task_local! {
    /// Set during a metered call, so that a model which wraps a metered one is charged once.
    static IS_METERED: ();
}

pub(crate) struct Metered {
    model: Arc<dyn Model>,
    ledger: Ledger,
    project: String,
    cap: Option<Money>,
    warned: Once,
}

/// What has come of a reply, by which it is charged if it never ends.
#[derive(Default)]
struct Streamed {
    accepted: AtomicBool,
    tokens: AtomicU64,
}

/// A call in flight. It is charged when this is dropped, so also when the call is cancelled.
struct Bill<'a> {
    metered: &'a Metered,
    progress: &'a Progress,
    reservation: Option<Reservation>,
    input_tokens: u64,
    streamed: Arc<Streamed>,
    /// How the call ended; `Some(None)` if it cost nothing.
    outcome: Option<Option<Usage>>,
}

impl Metered {
    pub(crate) fn around(model: Arc<dyn Model>, settings: &Settings) -> Arc<dyn Model> {
        let project = crate::settings::project_dirs(&settings.workspace).last();
        Arc::new(Self {
            model,
            ledger: Ledger::of(&settings.home),
            project: project.unwrap_or(&settings.workspace).to_string_lossy().into(),
            cap: settings.options.max_cost_per_day,
            warned: Once::new(),
        })
    }

    fn charge(&self, mut usage: Usage) -> Charge {
        let ModelInfo { name, price, .. } = self.model.info();
        usage.cost_usd = usage.cost(price);
        Charge { model: name, project: self.project.clone(), usage }
    }

    /// Reserves the most that `request` can cost, having lowered its output cap to what the day's
    /// money pays for. A run with no cap reserves too, since other runs may have one.
    async fn reserve(
        &self,
        request: &mut Request<'_>,
        price: Price,
        progress: &Progress,
    ) -> io::Result<Result<Reservation, ModelError>> {
        let (input, wanted, waiting) =
            (request.input_tokens, request.max_output_tokens, Once::new());
        loop {
            let ledger = self.ledger.lock().await?;
            let reserved = ledger.reserved()?;
            if let Some(cap) = self.cap {
                let spent = ledger.spent_today()?;
                let left = cap.saturating_sub(spent);
                if price.output_for(left, input) < wanted.min(LEAST_OUTPUT) {
                    return Ok(Err(spent_for_today(cap, spent)));
                }
                let paid_for = price.output_for(left.saturating_sub(reserved), input);
                if paid_for < wanted.min(AMPLE_OUTPUT) && reserved > Money::default() {
                    drop(ledger);
                    let why = "waiting for other requests to end, as --max-cost-per-day is near";
                    waiting.call_once(|| progress.send(Delta::Status(why.into())));
                    tokio::time::sleep(WAIT).await;
                    continue;
                }
                request.max_output_tokens = wanted.min(paid_for);
            }
            let mut dearest = Usage::new(input, request.max_output_tokens);
            let uncached = price.of(&dearest);
            dearest.cache_write_tokens = input;
            let most = uncached.max(price.of(&dearest));
            return ledger.reserve(most, self.charge(estimate(input, 0))).map(Ok);
        }
    }

    fn warn(&self, error: &io::Error, progress: &Progress) {
        self.warned.call_once(|| progress.send(Delta::Status(self.ledger.explain(error))));
    }
}

#[async_trait]
impl Model for Metered {
    fn info(&self) -> ModelInfo {
        self.model.info()
    }

    async fn reply(
        &self,
        mut request: Request<'_>,
        progress: &Progress,
    ) -> Result<Reply, ModelError> {
        if IS_METERED.try_with(|()| ()).is_ok() {
            return self.model.reply(request, progress).await;
        }
        let mut reservation = None;
        let is_charged = |price: &Price| price.of(&Usage::new(1, 1)) > Money::default();
        if let Some(price) = self.model.info().price.filter(is_charged) {
            match self.reserve(&mut request, price, progress).await {
                Ok(reserved) => reservation = Some(reserved?),
                Err(error) if self.cap.is_some() => {
                    let why = format!(
                        "--max-cost-per-day can't be kept: {}",
                        self.ledger.explain(&error)
                    );
                    return Err(ModelError::new(Fault::Fatal, why));
                }
                Err(error) => self.warn(&error, progress),
            }
        }
        let (streamed, input_tokens) = (Arc::<Streamed>::default(), request.input_tokens);
        let (watched, outer) = (streamed.clone(), progress.clone());
        let mut bill =
            Bill { metered: self, progress, reservation, input_tokens, streamed, outcome: None };
        let watching = Progress::new(move |delta| {
            watched.see(&delta);
            outer.send(delta);
        });
        let reply = IS_METERED.scope((), self.model.reply(request, &watching)).await;
        bill.outcome = Some(match &reply {
            Ok(reply) => Some(reply.usage.or_estimate(input_tokens, tokens::of_reply(reply))),
            Err(_) => bill.streamed.accepted.load(Relaxed).then(|| bill.so_far()),
        });
        reply
    }
}

impl Streamed {
    fn see(&self, delta: &Delta) {
        match delta {
            Delta::Text(piece)
            | Delta::Reasoning(piece)
            | Delta::Arguments(piece)
            | Delta::Raw(piece) => {
                self.tokens.fetch_add(tokens::estimate(piece), Relaxed);
            }
            Delta::Accepted => {}
            _ => return,
        }
        self.accepted.store(true, Relaxed);
    }
}

impl Bill<'_> {
    fn so_far(&self) -> Usage {
        estimate(self.input_tokens, self.streamed.tokens.load(Relaxed))
    }
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        let usage = self.outcome.unwrap_or_else(|| Some(self.so_far()));
        let charge = usage.map(|usage| self.metered.charge(usage));
        if let Err(error) = self.metered.ledger.settle(charge.as_ref(), self.reservation.take()) {
            self.metered.warn(&error, self.progress);
        }
    }
}

fn estimate(input_tokens: u64, output_tokens: u64) -> Usage {
    let mut usage = Usage::new(input_tokens, output_tokens);
    usage.estimated = true;
    usage
}

fn spent_for_today(cap: Money, spent: Money) -> ModelError {
    let why = format!(
        "the limit is {cap} a day over all runs, and the {spent} spent today leaves too little for \
         another request; resume tomorrow, or with a higher --max-cost-per-day"
    );
    ModelError::new(Fault::CostCap, why)
}
