"""The ledger and the budget. Every amount is in integer cents of the study's single currency.

A ledger entry is one payment. Its `EntryState` moves from left to right:

    reserved -> owed -> sending -> sent -> paid
       |         ^
    released -> unfunded

A claim reserves the pay, and the reservation is released 24 hours after the lease expires. Work
that is finished after that is owed if the budget covers it, and unfunded until it does.

The use cases that call a platform to pay are in `geobaseline.payments`.
"""
