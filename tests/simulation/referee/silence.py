class Silence:
    def __init__(self, world, intent, record):
        self.world, self.intent, self.record = world, intent, record

    def witness(self, cause):
        pass

    def check(self, ledger):
        pass

    def hear(self, ledger):
        pass

    def is_over(self, rule, symbol):
        terms = self.intent.versions[rule][-1]
        return terms.total < 10**20
