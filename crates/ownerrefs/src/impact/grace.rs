//! The flags of `kubectl delete` that set the grace period.

use api_types::{Error, Result};
use clap::{ArgAction, Args, builder::BoolishValueParser};

#[derive(Debug, Args)]
pub struct GraceArgs {
    /// Predict a forced delete, in which the named pods do not wait for their nodes
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_default_value = true, hide_possible_values = true, conflicts_with = "helm")]
    force: bool,

    /// So that the flags of a kubectl delete can be pasted. Only --force changes the outcome.
    #[arg(long, hide = true, allow_negative_numbers = true)]
    grace_period: Option<i64>,

    /// To kubectl, this is a grace period of one second.
    #[arg(long, hide = true, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", value_parser = BoolishValueParser::new())]
    now: bool,
}

impl GraceArgs {
    /// Whether kubectl would send a grace period of zero. Without `--force`, it makes a zero a one.
    pub fn is_forced(&self) -> Result<bool> {
        let seconds = self.grace_period.unwrap_or(-1);
        if self.now && seconds != -1 {
            Err(Error::usage("kubectl refuses --now together with --grace-period"))
        } else if self.force && (self.now || seconds > 0) {
            Err(Error::usage(
                "kubectl refuses --force together with --now or a --grace-period above 0",
            ))
        } else {
            Ok(self.force)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::GraceArgs;

    #[test]
    fn only_force_gives_a_grace_period_of_zero() {
        for (force, grace_period, now, expected) in [
            (true, None, false, Some(true)),
            (true, Some(0), false, Some(true)),
            (false, Some(0), false, Some(false)),
            (false, None, true, Some(false)),
            (true, Some(5), false, None),
            (true, None, true, None),
            (false, Some(0), true, None),
        ] {
            let args = GraceArgs { force, grace_period, now };
            assert_eq!(args.is_forced().ok(), expected, "{args:?}");
        }
    }
}
