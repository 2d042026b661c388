tools:
  mine:
    description: Gives the caller's name, and twice a number.
    statement: select $1 as customer, 2 * $2 as twice
    parameters: [{ name: customer, type: string, fromUser: id }, { name: n, type: integer, description: Any number. }]
