pytest_plugins = ["tests.broker.fixtures", "tests.signatures"]
