description: An island is colonised from the mainland, grows, and exchanges migrants with it.
time_units: generations
demes:
  - name: mainland
    epochs: [{start_size: 10000}]
  - name: island
    ancestors: [mainland]
    start_time: 2500
    epochs: [{start_size: 1000, end_size: 15000}]
migrations:
  - {demes: [mainland, island], rate: 5e-5}
