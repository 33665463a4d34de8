SELECT day, ROUND(SUM(revenue), 2) AS revenue
FROM ads WHERE day >= '2025-03-15' GROUP BY day ORDER BY day;

SELECT media, ROUND(SUM(CASE WHEN day = '2025-03-16' THEN revenue ELSE -revenue END), 2) AS gain
FROM ads WHERE day >= '2025-03-15' GROUP BY media ORDER BY gain;

SELECT day, requests, ROUND(revenue * 1000 / impressions, 2) AS ecpm
FROM ads WHERE day >= '2025-03-15' AND media = 'ShortVideo' ORDER BY day;
