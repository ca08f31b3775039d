"""The history of each card, device or other entity, as features of its next record."""
