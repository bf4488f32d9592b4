"""What pyca did, for people: the plan, status, pages and exports."""
