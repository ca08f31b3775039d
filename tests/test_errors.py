from streamens.errors import suggest


def test_advice_names_the_nearest_choice_or_says_that_there_is_none():
    assert suggest("Fraud", ["fraud", "genuine"]) == "Did you mean 'fraud'? Choose from: fraud, genuine"
    assert suggest("fraud", []) == "There are none to choose from"
