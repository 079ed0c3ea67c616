"""What runs the assets: Dagster definitions, and Airflow DAGs in dags/."""
