process ALIGN_READS {
    label 'wide'

    input:
    tuple val(sample), path(reads)

    output:
    tuple val(sample), path("aligned.bam")

    script:
    """
    bwa mem -t $task.cpus $params.reference $reads | samtools sort -o aligned.bam
    """
}
