//! The pure core of Windlass: events, state and every decision.
