import unittest

from app import greet


class GreetTest(unittest.TestCase):
    def test_greets_by_name(self):
        self.assertEqual(greet("Ada", excited=True).text, "Hello, Ada!")
