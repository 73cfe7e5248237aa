"""The default method: a mixture of closed-form experts, corrected for label noise."""
