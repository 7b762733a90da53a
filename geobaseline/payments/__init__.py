"""Use cases that quote a round's cost and pay workers, on top of `geobaseline.hits.accounting`.

`execution.pay` has three stages: `reconciliation` updates the ledger from the platforms' records,
`routing` selects a payment method for each entry that is due, and `execution` sends the payments or
passes them to `payout_sheets`.
"""
